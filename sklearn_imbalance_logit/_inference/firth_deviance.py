"""The deviance of Firth's fit."""

from functools import cached_property, reduce

import numpy as np

from .._data.rows import add
from .._glm.losses import LogisticLoss
from .._linalg.factor import Factor
from .._linalg.precision import SUM_ROUNDING, THIRD_PRECISION
from .._typing import Array, Matrix
from .deviance import Deviance


class FirthDeviance(Deviance):
    """A deviance under Jeffreys' prior, with the stand-in Hessian that its fit has."""

    # Every evaluation needs a Hessian, which repays more memory.
    most_pairs = 2**23
    needs_double = True

    def __init__(
        self, rows: Matrix, weights: Array, theta: Array, whitener: Array
    ) -> None:
        super().__init__(LogisticLoss(), rows, weights, theta, whitener)
        origin = np.zeros((1, self.width))
        values, gradients, _ = self.evaluate(np.zeros(1, int), origin, False)
        self.level, self.tilt = self.level + values[0], self.tilt + gradients[0]

    @cached_property
    def hessian_period(self) -> int:
        return max(super().hessian_period, 8)

    def _sums(self, curves: Array, points: Array, with_hessians: bool) -> tuple:
        parts = [
            (tile, *tile.derivatives(self.loss, curves, points)) for tile in self.tiles
        ]
        hessians = reduce(add, (tile.grams(curvature) for tile, *_, curvature in parts))
        information = self._whitened(hessians) * (1 + SUM_ROUNDING * np.eye(self.width))
        signs, log_determinants = np.linalg.slogdet(information)
        values = np.where(signs > 0, -log_determinants / 2, np.inf)
        information[~np.isfinite(values)] = np.eye(self.width)
        inverses, gradients = np.linalg.inv(information), np.zeros(points.shape)
        if self.whitener is not None:
            inverses = self.whitener @ inverses @ self.whitener.T
        for tile, value, slope, curvature in parts:
            leverage = np.abs(curvature * tile.forms(inverses))
            values += value @ tile.weights
            gradients += tile.moments(slope + leverage * (slope - 0.5))
            if with_hessians:
                hessians += tile.grams(leverage * curvature)
        return values, gradients, hessians

    def inverse_hessian(self) -> Array:
        steps, everyone = THIRD_PRECISION * np.eye(self.width), np.arange(self.width)
        hessian = self.evaluate(everyone, steps, False)[1] / THIRD_PRECISION
        return Factor((hessian + hessian.T) / 2, everyone).inverse()
