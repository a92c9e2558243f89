"""Newton's method on one stage of the expansion, for refits that are too stiff.

An event added to a small level without events multiplies that level's curvature many
times over, and the batched iteration, which keeps the base fit's Hessian, diverges.
But such a level's rows are among the few that a stage sums exactly, so a Hessian of
their own is cheap.
"""

import numpy as np
from scipy.special import expit

from ..._typing import Array
from .base_fit import BaseFit
from .expansion import Stage, form_at

_MAX_STEPS = 30


class StageSolver:
    """Solves a stage's model of a refit, in whitened coordinates."""

    def __init__(self, base: BaseFit, stage: Stage, penalty_slope: float) -> None:
        exact = base.rows[: stage.n_exact]
        self.stage = stage
        self.penalty_slope = penalty_slope
        self.rows, self.margins = base.whiten(exact), exact @ base.theta
        self.weight = 1.0 if base.weight is None else base.weight[: stage.n_exact]
        self.other_curvature = np.eye(len(stage.hessian)) - stage.hessian

    def solve(
        self, z: Array, start: float, step: Array, tol: float
    ) -> tuple[Array, float]:
        """Refit with the row ``z`` of base margin ``start``, beginning at ``step``.

        Returns the step, and a bound on the error that it leaves in the margin.
        """
        for _ in range(_MAX_STEPS):
            gradient, hessian = self._derivatives(z, start, step)
            if not np.isfinite(gradient.sum() + hessian.sum()):
                return np.zeros(len(z)), np.inf
            values, axes = np.linalg.eigh(hessian)
            inverse = axes / np.maximum(values, 1e-12) @ axes.T
            move = -inverse @ gradient
            # Curvature changes by at most exp(change), so this much is sure to descend.
            change = max(np.abs(self.rows @ move).max(), abs(z @ move), 1e-300)
            step = step + move * np.log1p(change) / change
            left = change + self.penalty_slope * np.linalg.norm(move)
            if left < min(tol / 10, 1e-3):
                return step, left + self._truncation(step, inverse @ z, values[0])
        return step, np.inf

    def _derivatives(self, z: Array, start: float, step: Array) -> tuple[Array, Array]:
        pull, own = expit(-self.margins - self.rows @ step), expit(-start - z @ step)
        gradient = self.other_curvature @ step - self.stage.gradient
        gradient += self.stage.quadratic_term(step[None])[0]
        gradient -= self.weight * pull @ self.rows + own * z
        scaled = self.rows.T * np.sqrt(self.weight * pull * (1 - pull))
        hessian = scaled @ scaled.T + own * (1 - own) * np.outer(z, z)
        return gradient, hessian + self.other_curvature

    def _truncation(self, step: Array, response: Array, least: float) -> float:
        """Bound the expansion's effect, if it leaves the least curvature mostly so."""
        length = np.sqrt([step @ step])
        drift = np.sqrt(form_at(self.stage.bound.log_forms(step[None]), 2 * length))[0]
        if not drift < least / 2:
            return np.inf
        reach = np.linalg.norm(response) + self.penalty_slope / least
        return (
            reach * self.stage.truncation(step[None], length)[0] / (1 - drift / least)
        )
