"""How far an objective has risen from its optimum, at many points at once."""

import sys
from functools import cached_property, lru_cache, reduce

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._data.rows import add
from .._glm.losses import LogisticLoss, Loss
from .._glm.refits.walls import WALL_VARIANCE, Walls
from .._linalg.factor import Factor
from .._linalg.matrices import row_dots, scale_rows, slices, with_ones
from .._linalg.precision import SUM_ROUNDING, THIRD_PRECISION
from .._typing import Array, Matrix
from .subsample import Subsample

# Rows times points are evaluated in tiles that stay in the cache.
_TILE_VALUES, _TILE_ROWS = 2**15, 2**11
_CHEAP_HESSIAN_WIDTH = 16
# Past this many columns, a Hessian for each point takes more memory than it is worth.
MOST_HESSIAN_WIDTH = 128


def signed_rows(loss: Loss, subsample: Subsample) -> tuple[Matrix, Array]:
    """Return ``[1, x]`` as the loss's cumulant sees it, and the rows' weights."""
    block, weights = subsample.block, subsample.weights
    if not loss.event_sign:
        majority = block.present(False)
        return with_ones(block.X[majority]), weights[majority]
    return scale_rows(with_ones(block.X), np.where(block.is_event, -1.0, 1.0)), weights


class Tile:
    """Some signed rows, and sums over them. Factors have a row for each point."""

    def __init__(
        self, rows: Matrix, weights: Array, scores: Array, paired: bool
    ) -> None:
        self.rows, self.weights, self.scores = rows, weights, scores
        self.paired = paired

    def changes(self, points: Array) -> Array:
        if isinstance(self.rows, np.ndarray):
            return points @ self.rows.T
        # SciPy would transpose the sparse rows on each call.
        return (self.rows @ points.T).T

    def moments(self, factors: Array) -> Array:
        if isinstance(self.rows, np.ndarray):
            return factors @ self.weighted
        return (self.weighted @ factors.T).T

    @cached_property
    def weighted(self) -> Matrix:
        weighted = scale_rows(self.rows, self.weights)
        return weighted if isinstance(weighted, np.ndarray) else weighted.T

    @cached_property
    def pairs(self) -> Array:
        """The product of each pair of columns, in the order of ``_triangle``."""
        columns = np.ascontiguousarray(self.rows.T)
        first, second, _ = _triangle(len(columns))
        return columns[first] * columns[second]

    def grams(self, factors: Array) -> Array:
        factors = factors * self.weights
        if self.paired:
            return (factors @ self.pairs.T).take(_triangle(self.rows.shape[1])[2], 1)
        if sparse.issparse(self.rows):
            return np.array([Block(self.rows).gram(each)[1:, 1:] for each in factors])
        scaled = (self.rows * root[:, None] for root in np.sqrt(factors))
        return np.array([each.T @ each for each in scaled])

    def forms(self, matrices: Array) -> Array:
        """Return ``x @ matrix @ x`` for each symmetric matrix and row."""
        if self.paired:
            first, second, _ = _triangle(self.rows.shape[1])
            return (matrices[:, first, second] * (1 + (first < second))) @ self.pairs
        return np.array([row_dots(self.rows, self.rows @ each) for each in matrices])


@lru_cache(maxsize=4)
def _triangle(width: int) -> tuple[Array, Array, Array]:
    """Return an upper triangle's rows and columns, and each entry's place in it."""
    first, second = np.triu_indices(width)
    places = np.empty((width, width), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places


class Deviance:
    """Half the deviance at ``theta + whitener @ point``.

    The first ``n_fitted`` of the signed ``rows`` have their optimum at ``theta``. They
    may be a subsample, so their value and gradient there are taken away. Any others
    are separated, and so have a loss of zero at their own optimum. ``information`` is
    a ridge's Hessian.
    """

    # Up to this many products of pairs of columns, all the Hessians are one product.
    most_pairs = 2**20

    def __init__(
        self,
        loss: Loss,
        rows: Matrix,
        weights: Array,
        theta: Array,
        whitener: Array,
        information: Array | float = 0.0,
        n_fitted: int | None = None,
    ) -> None:
        self.loss, self.width = loss, whitener.shape[1]
        self.quadratic = (
            whitener.T @ np.asarray(information) @ whitener
            if np.any(information)
            else None
        )
        scores = rows @ theta
        value, slope, _ = loss.cumulant(scores[:n_fitted].copy())
        self.level = value @ weights[:n_fitted]
        self.tilt = (slope * weights[:n_fitted]) @ rows[:n_fitted] @ whitener
        # Equal rows, of which factors give many, have equal scores in any direction.
        keys = scores + rows @ (whitener @ np.sin(np.arange(1, self.width + 1)))
        if len(np.unique(keys)) < 0.9 * len(keys):
            _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
            rows, scores, weights = (
                rows[first],
                scores[first],
                np.bincount(copies, weights),
            )
        self.n_rows = len(weights)
        self.paired = self.n_rows * self.width**2 / 2 <= self.most_pairs
        # Rows are whitened once, unless that would fill many sparse ones. Each point
        # is then mapped back instead.
        self.whitener = whitener if sparse.issparse(rows) and not self.paired else None
        rows = rows @ whitener if self.whitener is None else rows
        self.tiles = [
            Tile(rows[part], weights[part], scores[part], self.paired)
            for part in slices(self.n_rows, _TILE_ROWS)
        ]

    @cached_property
    def walls(self) -> Walls | None:
        """The rows that act as walls, if any do."""
        parts = []
        for tile in self.tiles:
            white = tile.rows if self.whitener is None else tile.rows @ self.whitener
            far = row_dots(white, white) > WALL_VARIANCE
            parts.append((white[far], tile.scores[far], tile.weights[far]))
        walls = Walls(*map(np.concatenate, zip(*parts, strict=True)))
        return walls if len(walls.scores) else None

    @cached_property
    def hessian_period(self) -> int:
        """The number of iterations that cost about as much as a Hessian."""
        cheap = self.paired and self.width <= _CHEAP_HESSIAN_WIDTH
        # BFGS would never learn how little curvature there is away from a wall.
        cheap |= self.walls is not None and self.walls.mislead_bfgs
        if self.width > MOST_HESSIAN_WIDTH:
            return sys.maxsize
        return 1 if cheap else max(6, self.width // 8)

    def batches(self, n_points: int) -> list[slice]:
        """Cut some points into as many as go with one tile."""
        return slices(n_points, _TILE_VALUES // min(self.n_rows, _TILE_ROWS))

    def unwhitened(self, points: Array) -> Array:
        """Return points in the coordinates of the tiles."""
        return points if self.whitener is None else points @ self.whitener.T

    def _whitened(self, derivatives: Array) -> Array:
        if self.whitener is None:
            return derivatives
        half = derivatives @ self.whitener
        return half if half.ndim == 2 else self.whitener.T @ half

    def evaluate(
        self, index: Array, points: Array, with_hessians: bool
    ) -> tuple[Array, Array, Array | None]:
        """Return the values, the gradients and, if asked, the Hessians."""
        values, gradients = np.empty(len(points)), np.empty(points.shape)
        hessians = np.empty((*points.shape, self.width)) if with_hessians else None
        for part in self.batches(len(points)):
            values[part], first, second = self._sums(
                self.unwhitened(points[part]), with_hessians
            )
            gradients[part] = self._whitened(first)
            if hessians is not None:
                hessians[part] = self._whitened(second)
        values -= points @ self.tilt + self.level
        gradients -= self.tilt
        if self.quadratic is not None:
            values += row_dots(points, points @ self.quadratic) / 2
            gradients += points @ self.quadratic
            hessians = None if hessians is None else hessians + self.quadratic
        return values, gradients, hessians

    def _derivatives(self, tile: Tile, points: Array) -> tuple[Array, Array, Array]:
        scores = tile.changes(points)
        scores += tile.scores
        return self.loss.cumulant(scores)

    def _sums(self, points: Array, with_hessians: bool) -> tuple:
        def sums(tile: Tile) -> tuple:
            value, slope, curvature = self._derivatives(tile, points)
            hessians = tile.grams(curvature) if with_hessians else 0.0
            return value @ tile.weights, tile.moments(slope), hessians

        return reduce(add, map(sums, self.tiles))

    def inverse_hessian(self) -> Array:
        """Return the inverse of the Hessian at the optimum."""
        return np.eye(self.width)


class FirthDeviance(Deviance):
    """The same under Jeffreys' prior, with the stand-in Hessian that its fit has."""

    # Every evaluation needs a Hessian, which repays more memory.
    most_pairs = 2**23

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

    def _sums(self, points: Array, with_hessians: bool) -> tuple:
        parts = [(tile, *self._derivatives(tile, points)) for tile in self.tiles]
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
