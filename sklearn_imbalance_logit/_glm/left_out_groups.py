"""Leave out whole groups of rows, which may lie in any blocks.

Without a group whose rows have the gradient ``g`` and the Hessian ``A``, one Newton
step moves the parameters by ``inv(H - A) @ g``. All groups are solved for at once. A
group has high leverage in few directions, so few iterations are needed, and two are
exact for a single row.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._data.rows import Rows
from .._linalg.matrices import dense, row_dots, with_ones
from .._linalg.precision import HALF_PRECISION, TINY
from .._typing import Array, Matrix
from .batch import Batch, Derivatives, Proposals, descend
from .quadratic import Leaving, Quadratic
from .third_order import derivatives_along, longest, stretch

# The most values in a table that has a row for each fold.
TABLE_VALUES = 2**19
# These leave out under 3% of what real refits change, even with a column for each
# group.
_ITERATIONS = 4


@dataclass(frozen=True)
class Folds:
    """Each of ``groups`` is a fold. Without that list, several groups share each."""

    count: int
    groups: Array | None

    def of(self, block: Block) -> Array:
        """Return each row's fold."""
        assert block.groups is not None
        if self.groups is None:
            return block.groups % self.count
        return np.minimum(np.searchsorted(self.groups, block.groups), self.count - 1)

    def sums(self, block: Block, factor: Array, X: Matrix) -> Matrix:
        """Sum ``factor * X`` within each fold."""
        columns = factor, self.of(block), np.arange(len(block) + 1)
        return sparse.csc_array(columns, shape=(self.count, len(block))).tocsr() @ X


def find_folds(rows: Rows, most: int) -> Folds | None:
    """Deal the groups into at most so many folds, or return None if there are none."""
    groups = rows.reduce(_block_groups, partial(_first_distinct, most + 1))
    if not len(groups):
        return None
    return Folds(most, None) if len(groups) > most else Folds(len(groups), groups)


def _block_groups(block: Block) -> Array:
    if block.groups is None:
        return np.empty(0, dtype=np.int64)
    return np.unique(block.groups[block.weights > 0])


def _first_distinct(count: int, left: Array, right: Array) -> Array:
    return np.union1d(left[:count], right[:count])


@dataclass(frozen=True)
class GroupSteps:
    """``steps`` moves the parameters to the fit without each fold.

    The fold's absence adds ``outer(gain, gain)`` to ``inv(H)``: that is the least
    change which accounts for its step.
    """

    whitener: Array
    folds: Folds
    steps: Array
    gains: Array

    def leave(self, block: Block, _: Leaving) -> tuple[Array, Array]:
        """Return the change in each row's score, and its variance."""
        fold, X = self.folds.of(block), with_ones(block.X)
        added = _own_scores(X, self.gains, fold) ** 2
        variances = block.variances(self.whitener) + added
        return _own_scores(X, self.steps, fold), variances


def group_steps(
    rows: Rows, fit: Quadratic, whitener: Array, folds: Folds
) -> GroupSteps:
    """Find every fold's step, in two passes and one more for each iteration."""
    gradient = rows.reduce(partial(_gradients, fit, folds)) @ whitener
    step = _newton_steps(rows, fit, whitener, folds, gradient)
    excess, sizes = step - gradient, row_dots(step, gradient)
    along = np.maximum(row_dots(excess, gradient), HALF_PRECISION * sizes) + TINY
    steps, gains = step @ whitener.T, excess / np.sqrt(along)[:, None] @ whitener.T
    if len(some := longest(sizes, np.ones(folds.count))):
        second, third = rows.reduce(partial(_along, fit, folds, some, steps[some].T))
        steps[some] *= stretch(second / sizes[some], third / (second + TINY))[0][
            :, None
        ]
    return GroupSteps(whitener, folds, steps, gains)


def _newton_steps(
    rows: Rows, fit: Quadratic, whitener: Array, folds: Folds, gradient: Array
) -> Array:
    """Minimise the quadratic model without each fold, in whitened coordinates."""
    table, first = np.zeros((folds.count, len(whitener))), row_dots(gradient, gradient)

    def evaluate(some: Array, points: Array, _: bool) -> Derivatives:
        table[some] = points @ whitener.T
        own = rows.reduce(partial(_products, fit, folds, table))[some] @ whitener
        return None, points - own - gradient[some], None

    def is_solved(proposals: Proposals) -> Array:
        return proposals.falls <= HALF_PRECISION**2 * first[proposals.problems]

    batch, origin = Batch(evaluate, is_solved, _ITERATIONS), np.zeros(gradient.shape)
    guesses = Proposals.trial(-gradient, gradient, first, np.zeros(folds.count))
    last = descend(batch, origin, origin, guesses)[0]
    return last.points + last.steps


def _along(
    fit: Quadratic, folds: Folds, some: Array, steps: Array, block: Block
) -> Array:
    return derivatives_along(fit.origin, steps, block, folds.of(block)[:, None] != some)


def _gradients(fit: Quadratic, folds: Folds, block: Block) -> Array:
    return dense(folds.sums(block, fit.leaving(block).residual, with_ones(block.X)))


def _products(fit: Quadratic, folds: Folds, table: Array, block: Block) -> Array:
    X = with_ones(block.X)
    factor = fit.leaving(block).curvature * _own_scores(X, table, folds.of(block))
    return dense(folds.sums(block, factor, X))


def _own_scores(X: Matrix, table: Array, fold: Array) -> Array:
    """Score each row by its own fold's row of a table."""
    if not sparse.issparse(X):
        return row_dots(X, table[fold])
    row = np.repeat(np.arange(len(fold)), np.diff(X.indptr))
    return np.bincount(row, X.data * table[fold[row], X.indices], len(fold))
