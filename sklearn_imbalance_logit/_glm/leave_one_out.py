"""Leave-one-out scores in closed form (Rad and Maleki, 2020).

A row has the score ``eta``, the probability ``p`` and the variance ``q = x' inv(H) x``,
where ``H`` is the penalised Hessian. One Newton step from the full fit gives them
without the row: ``q' = q / (1 - p (1 - p) q)`` and ``eta' = eta + (p - y) q'``.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._linalg.factor import Factor
from .._linalg.matrices import squared
from .._linalg.precision import EPS, HALF_PRECISION
from .._typing import Array
from .leverage import score_variances
from .losses import softplus
from .newton import Solution
from .objective import Objective

# A probability counts as at least EPS, as in scikit-learn's log loss. Otherwise one
# row with a value of 999999 would outweigh all the others.
_LARGEST_LOSS = -np.log(EPS)


@dataclass(frozen=True)
class LeftOut:
    """What a logistic fit would say of each training row, had it not seen that row."""

    theta: Array
    whitener: Array
    frequency: bool

    def scores(self, block: Block) -> tuple[Array, Array]:
        """Return each row's score and its variance, under the fit without the row."""
        scores = block.scores(self.theta)
        signed = scores.copy()
        signed[block.events] *= -1
        _, residual, curvature = softplus(signed)
        residual[block.events] *= -1
        share = np.minimum(block.weights, 1) if self.frequency else block.weights
        if self.whitener.ndim == 2:
            variances = score_variances(block, self.whitener)
        else:
            variances = squared(block.X) @ self.whitener[1:] ** 2
            variances = np.minimum(variances, 0.9 / (share * curvature + EPS))
        variances /= np.maximum(1 - share * curvature * variances, HALF_PRECISION)
        return scores + share * residual * variances, variances


def left_out(objective: Objective, solution: Solution, frequency: bool) -> LeftOut:
    """Leave out one copy of a row with a frequency weight, or else the whole row."""
    curvature = solution.point.curvature
    assert curvature is not None
    if isinstance(curvature, Factor):
        return LeftOut(solution.theta, curvature.whitener, frequency)
    return LeftOut(solution.theta, curvature.preconditioner.scale, frequency)


def log_loss(block: Block, scores: Array) -> float:
    """Return a block's summed, weighted log loss at some left-out scores."""
    signed = scores.copy()
    signed[block.events] *= -1
    np.minimum(signed, _LARGEST_LOSS, out=signed)
    return float(block.weigh(np.log1p(np.exp(signed))).sum())


def left_out_loss(objective: Objective, solution: Solution, frequency: bool) -> float:
    """Return the summed, weighted leave-one-out log loss."""
    left = left_out(objective, solution, frequency)
    return objective.rows.reduce(partial(_block_loss, left))


def _block_loss(left: LeftOut, block: Block) -> float:
    return log_loss(block, left.scores(block)[0])
