"""A loss summed over the rows, plus a penalty."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.coordinates import RAW, Coordinates
from .._data.rows import Rows
from .._linalg.conjugate_gradients import (
    BlockDiagonal,
    ConjugateGradients,
    Curvature,
    Diagonal,
)
from .._linalg.factor import MAX_MATRIX_WIDTH, Cholesky
from .._linalg.matrices import dense, greatest, least, squared
from .._linalg.precision import HALF_PRECISION
from .._typing import Array
from .losses import Loss, Sums
from .penalties import Penalty, Ridge

# With fewer values than this, a Hessian costs little more than the Python around it.
_COSTLY_VALUES = 300_000


class Point(NamedTuple):
    """An objective's value and derivatives at ``theta``.

    ``hessian`` leaves the penalty out, and ``curvature`` includes it. ``separates``
    says that an unpenalised ``theta`` scores the events above every majority row.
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
    """``loss + penalty``. Coordinates outside ``free`` keep their first values.

    The curvature is a ``Cholesky``, unless there are too many columns for one or the
    objective is ``matrix_free``. If it is a smaller form of another, its rows were
    ``made_by`` those coordinates.
    """

    rows: Rows
    loss: Loss
    penalty: Penalty
    free: Array
    matrix_free: bool = False
    made_by: Coordinates = RAW

    @property
    def wide(self) -> bool:
        """Whether the Hessian is used through products, and never formed."""
        return self.matrix_free or self.rows.n_columns > MAX_MATRIX_WIDTH

    @property
    def has_costly_hessian(self) -> bool:
        """Whether a pass with the Hessian costs several passes without."""
        rows = self.rows
        every_time = self.wide or rows.slow_to_read or self.penalty.needs_hessian
        return rows.n_rows * rows.n_columns > _COSTLY_VALUES and not every_time

    @property
    def free_intercept(self) -> bool:
        return len(self.free) > 0 and self.free[0] == 0

    @property
    def slope_precisions(self) -> Array:
        """Each slope's precision under a ridge: infinite if it is not free."""
        assert isinstance(self.penalty, Ridge)
        precision = np.full(self.rows.n_columns + 1, np.inf)
        precision[self.free] = self.penalty.precision[self.free]
        return precision[1:]

    def evaluate(self, theta: Array, curvature: bool) -> Point:
        """Make one pass. Under the limit, a free intercept moves to its optimum."""
        # A trial step may overflow, and is then given an infinite value.
        with np.errstate(all="ignore"):
            return self._evaluate(theta, curvature or self.penalty.needs_hessian)

    def _evaluate(self, theta: Array, curvature: bool) -> Point:
        second = None
        if curvature:
            second = diagonal_sums if self.wide else Block.gram
        moving = self._free_part(theta)
        # Only a fit without a penalty can run off, so no other looks for separation.
        watched = None if self.penalty else theta if moving is None else moving
        task = partial(_block_sums, self.loss, theta, watched, second)
        sums = self.rows.reduce(task, _merge)
        theta, sums = self.loss.completed(
            theta, sums, theta if moving is None else moving, self.free_intercept
        )
        gap = sums.bottom_event - sums.top_majority
        if not self.free_intercept:
            gap = min(sums.bottom_event, -sums.top_majority)
        separates = bool(gap > HALF_PRECISION * (1 + abs(sums.top_majority)))
        hessian = sums.hessian if curvature else None
        total = sums.value + theta[0] + sums.gradient.sum()
        if not math.isfinite(total + (0 if hessian is None else hessian.sum())):
            return Point(theta, np.inf, sums.gradient, separates)
        return self.penalized(
            Point(theta, sums.value, sums.gradient, separates, hessian, sums.lightest)
        )

    def _free_part(self, theta: Array) -> Array | None:
        """Return ``theta`` without its held coordinates, or None if those are zero."""
        if len(self.free) == len(theta):
            return None
        moving = np.zeros(len(theta))
        moving[self.free] = theta[self.free]
        return moving if (moving != theta).any() else None

    def penalized(self, point: Point) -> Point:
        """Add the penalty to an evaluation of the loss alone."""
        theta, hessian = point.theta, point.hessian
        value, gradient, second = self.penalty.terms(
            theta, None if self.wide else hessian
        )
        curvature: Curvature | None = None
        if hessian is not None and self.wide:
            curvature = self._by_products(theta, hessian, second)
        elif hessian is not None:
            curvature = Cholesky(hessian + second, self.free)
        value, gradient = point.value + value, point.gradient + gradient
        return Point(
            theta, value, gradient, point.separates, hessian, point.lightest, curvature
        )

    def largest_change(self, theta: Array, step: Array) -> float:
        """Return the most that ``step`` moves the score of a row that still counts."""
        return self.rows.reduce(partial(_largest_change, self.loss, theta, step), max)

    def _by_products(self, theta: Array, hessian: Array, diagonal: Array) -> Curvature:
        rows = self.rows.reweighted(partial(_unit_curvature, self.loss, theta))

        def product(vector: Array) -> Array:
            # A ridge's gradient is its product with the Hessian.
            image = self.penalty.terms(vector, None)[1]
            return rows.reduce(partial(_gram_product, vector)) + image

        preconditioner = Diagonal.of(hessian[0], hessian[1] + diagonal, self.free)
        if len(some := preconditioner.least_penalized(diagonal)) > 1:
            gram = rows.reduce(partial(_partial_gram, some))
            gram[1:, 1:] += np.diag(diagonal[some])
            preconditioner = BlockDiagonal.around(preconditioner, some, gram)
        return ConjugateGradients(product, preconditioner)


def _block_sums(
    loss: Loss, theta: Array, watched: Array | None, second: Any, block: Block
) -> Sums:
    scores = block.scores(theta)
    ends = np.inf, -np.inf
    if watched is not None:
        ends = _class_ends(block, scores if watched is theta else block.scores(watched))
    scores[block.absent] = 0
    value, slope, curvature = loss.terms(block, scores)
    hessian: Any = 0.0
    lightest = 0.0
    if second is not None:
        hessian = second(block, curvature)
        lightest = least(curvature) or least(curvature[curvature > 0])
    # Under the limit, the gradient is the Hessian's intercept row.
    gradient = hessian[0] if second and slope is curvature else block.moments(slope)
    return Sums(value, gradient, hessian, lightest, *ends)


def _class_ends(block: Block, scores: Array) -> tuple[float, float]:
    """Return the top majority score and the bottom event's, spoiling absent rows'."""
    events = block.present(True)
    event_scores = scores[events]
    scores[events] = scores[block.absent] = -np.inf
    top_majority = greatest(scores)
    scores[events] = event_scores
    return top_majority, least(event_scores)


def _merge(left: Sums, right: Sums) -> Sums:
    return Sums(
        left.value + right.value,
        left.gradient + right.gradient,
        left.hessian + right.hessian,
        min(left.lightest, right.lightest),
        max(left.top_majority, right.top_majority),
        min(left.bottom_event, right.bottom_event),
    )


def loss_hessian(rows: Rows, loss: Loss, theta: Array) -> Array:
    """Return a loss's Hessian alone, however wide it is."""
    return rows.reduce(partial(_hessian, loss, theta))


def _hessian(loss: Loss, theta: Array, block: Block) -> Array:
    return block.gram(loss.terms(block, block.scores(theta)).curvature)


def diagonal_sums(block: Block, curvature: Array) -> Array:
    """Return the Hessian's intercept row above its diagonal."""
    first_row = block.moments(curvature)
    diagonal = np.concatenate([first_row[:1], curvature @ squared(block.X)])
    return np.stack([first_row, diagonal])


def _unit_curvature(loss: Loss, theta: Array, block: Block) -> Array:
    curvature = loss.terms(block, block.scores(theta)).curvature
    return curvature / np.where(block.weights > 0, block.weights, 1)


def _gram_product(vector: Array, block: Block) -> Array:
    return block.moments(block.weigh(block.scores(vector)))


def _partial_gram(coordinates: Array, block: Block) -> Array:
    return Block(dense(block.X[:, coordinates - 1])).gram(block.weights)


def _largest_change(loss: Loss, theta: Array, step: Array, block: Block) -> float:
    changes = np.abs(block.scores(step))
    if greatest(changes) < 0.5:
        return greatest(changes, 0)
    return greatest(changes[loss.terms(block, block.scores(theta)).curvature > 0], 0)
