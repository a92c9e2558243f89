"""A loss summed over the rows, plus a ridge penalty."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._data.rows import Rows
from .._linalg.conjugate_gradients import ConjugateGradients, Curvature, Diagonal
from .._linalg.factor import MAX_MATRIX_WIDTH, Factor
from .._linalg.matrices import squared
from .._typing import Array
from .losses import LimitLoss, Loss

# With fewer values than this, a Hessian costs little more than the Python around it.
_COSTLY_VALUES = 300_000


@dataclass(frozen=True)
class Point:
    """An objective's value and derivatives at ``theta``.

    ``hessian`` leaves the penalty out, and ``curvature`` includes it. ``separates``
    says that ``theta`` scores the events strictly above every majority row.
    ``lightest`` is the least positive curvature of any row.
    """

    theta: Array
    value: float
    gradient: Array
    separates: bool = False
    hessian: Array | None = None
    lightest: float = 0.0
    curvature: Curvature | None = None


@dataclass(frozen=True)
class Objective:
    """``loss + sum(penalty * theta**2) / 2``, in the coordinates listed in ``free``."""

    rows: Rows
    loss: Loss
    penalty: Array
    free: Array

    @property
    def wide(self) -> bool:
        return self.rows.n_columns > MAX_MATRIX_WIDTH

    @property
    def costly(self) -> bool:
        """Whether a pass with the Hessian costs several passes without."""
        large = self.rows.n_rows * self.rows.n_columns > _COSTLY_VALUES
        return large and not (self.wide or self.rows.slow_to_read)

    @property
    def hessian_cost(self) -> float:
        """About how many passes without the Hessian one with it costs, if costly."""
        return min(2 + self.rows.n_columns / 30, 12)

    def evaluate(self, theta: Array, curvature: bool) -> Point:
        """Make one pass. Under the limit, a free intercept moves to its optimum."""
        # A trial step may overflow, and is then given an infinite value.
        with np.errstate(all="ignore"):
            return self._evaluate(theta, curvature)

    def _evaluate(self, theta: Array, curvature: bool) -> Point:
        second = None
        if curvature:
            second = _diagonal if self.wide else Block.gram
        sums = partial(_block_sums, self.loss, theta, second)
        value, gradient, hessian, *extremes = self.rows.reduce(sums, _merge)
        lightest, top_majority, bottom_event = extremes
        if isinstance(self.loss, LimitLoss):
            event_sum = self.loss.event_sum
            bottom_event = theta @ event_sum / event_sum[0]
            if 0 in self.free[:1]:
                factor = event_sum[0] / value
                theta = np.concatenate([theta[:1] + np.log(factor), theta[1:]])
                value, gradient = value * factor, gradient * factor
                hessian, lightest = hessian * factor, lightest * factor
            if np.isfinite(theta[0]):
                value, gradient = value - theta @ event_sum, gradient - event_sum
        gap = bottom_event - top_majority
        if 0 not in self.free[:1]:
            gap = min(bottom_event, -top_majority)
        separates = bool(gap > 1e-9 * (1 + abs(top_majority)))
        if not np.isfinite(value + theta[0] + gradient.sum() + np.sum(hessian)):
            return Point(theta, np.inf, gradient, separates)
        hessian = hessian if curvature else None
        return self.penalized(
            Point(theta, value, gradient, separates, hessian, lightest)
        )

    def penalized(self, point: Point) -> Point:
        """Add the penalty to an evaluation of the loss alone."""
        theta, hessian = point.theta, point.hessian
        pull = self.penalty * theta
        return Point(
            theta,
            point.value + theta @ pull / 2,
            point.gradient + pull,
            point.separates,
            hessian,
            point.lightest,
            None if hessian is None else self._solver(theta, hessian),
        )

    def largest_change(self, theta: Array, step: Array) -> float:
        """Return the most that ``step`` moves the score of a row that still counts."""
        return self.rows.reduce(partial(_largest_change, self.loss, theta, step), max)

    def _solver(self, theta: Array, hessian: Array) -> Curvature:
        if not self.wide:
            return Factor(hessian + np.diag(self.penalty), self.free)
        rows = self.rows.reweighted(partial(_unit_curvature, self.loss, theta))

        def product(vector: Array) -> Array:
            return rows.reduce(partial(_gram_product, vector)) + self.penalty * vector

        preconditioner = Diagonal.of(hessian[0], hessian[1] + self.penalty, self.free)
        return ConjugateGradients(product, preconditioner)


def _block_sums(loss: Loss, theta: Array, second: Any, block: Block) -> tuple:
    scores = block.scores(theta)
    event_scores = scores[block.events]
    scores[block.events] = -np.inf
    scores[block.absent] = -np.inf
    top_majority = scores.max(initial=-np.inf)
    scores[block.events] = event_scores
    if block.absent.size:
        event_scores = scores[block.present(True)]
        scores[block.absent] = 0
    value, slope, curvature = loss.terms(block, scores)
    hessian: Any = 0.0
    lightest = 0.0
    if second is not None:
        hessian = second(block, curvature)
        lightest = curvature.min(initial=np.inf, where=curvature > 0)
    # Under the limit, the gradient is the Hessian's intercept row.
    gradient = hessian[0] if second and slope is curvature else block.moments(slope)
    bottom_event = event_scores.min(initial=np.inf)
    return value, gradient, hessian, lightest, top_majority, bottom_event


def _merge(left: tuple, right: tuple) -> tuple:
    sums = (left[i] + right[i] for i in range(3))
    extremes = min(left[3], right[3]), max(left[4], right[4]), min(left[5], right[5])
    return *sums, *extremes


def _diagonal(block: Block, curvature: Array) -> Array:
    """Return the Hessian's intercept row above its diagonal."""
    first_row = block.moments(curvature)
    diagonal = np.concatenate([first_row[:1], curvature @ squared(block.X)])
    return np.stack([first_row, diagonal])


def _unit_curvature(loss: Loss, theta: Array, block: Block) -> Array:
    curvature = loss.terms(block, block.scores(theta)).curvature
    return curvature / np.where(block.weights > 0, block.weights, 1)


def _gram_product(vector: Array, block: Block) -> Array:
    return block.moments(block.weigh(block.scores(vector)))


def _largest_change(loss: Loss, theta: Array, step: Array, block: Block) -> float:
    counts = loss.terms(block, block.scores(theta)).curvature > 0
    return np.abs(block.scores(step)[counts]).max(initial=0)
