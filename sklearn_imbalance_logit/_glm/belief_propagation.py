"""Left-out variances without a factor, by Gaussian belief propagation.

The centred columns are taken to be uncorrelated, which rare words and identifiers
nearly are. Each slope's precision is then its prior's plus a term from each row, and
leaving a row out removes its term. A row says less of one slope when its other slopes
are in doubt, so a second round divides its curvature ``w`` by ``1 + w q'``. Nothing is
random, so the result does not depend on the order of the rows or the columns.

On wide sparse data, tuning is six times as fast as with a factor.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._linalg.conjugate_gradients import Diagonal
from .._linalg.matrices import squared, with_ones
from .._linalg.precision import HALF_PRECISION
from .._typing import Array, Matrix
from .left_out_groups import Folds
from .objective import Objective, diagonal_sums
from .quadratic import Leaving, Quadratic
from .third_order import stretch

# The second round brings the median variance within 6% of the exact one.
_ROUNDS = 2


@dataclass(frozen=True)
class Beliefs:
    """Each coordinate's ``prior`` precision, and its centre and deviation by round."""

    prior: Array
    rounds: tuple[Diagonal, ...] = ()

    def leave(self, block: Block, leaving: Leaving) -> tuple[Array, Array]:
        """Return the change in each row's score, and its variance."""
        X = sparse.csr_array(block.X)
        variances, kept = self.variances(X, leaving.curvature)
        change, last = leaving.residual * variances, self.rounds[-1]
        # Each of an event's slopes is corrected to third order on its own.
        entries = np.repeat(block.is_event, np.diff(X.indptr)).nonzero()[0]
        row = np.searchsorted(X.indptr, entries, side="right") - 1
        column = X.indices[entries] + 1
        variance = last.scale[column] ** 2 / kept[entries]
        terms = variance * (X.data[entries] - last.center[column]) ** 2
        moves = terms * leaving.residual[row]
        length, left = stretch(1 - self.prior[column] * variance, moves)
        change += np.bincount(row, moves * (length - 1), len(block))
        return change, variances + np.bincount(row, terms / left - terms, len(block))

    def variances(self, X: Matrix, curvature: Array) -> tuple[Array, Array]:
        """Return each row's variance without itself, which is zero before any round.

        Also return, for each stored value, the share of its column's precision that is
        left without it.
        """
        variances, kept = np.zeros(X.shape[0]), np.empty(0)
        for diagonal in self.rounds:
            own = np.repeat(curvature / (1 + curvature * variances), np.diff(X.indptr))
            center, scale = diagonal.center[1:], diagonal.scale[1:]
            at_zero = (center * scale) ** 2
            terms = ((X.data - center[X.indices]) * scale[X.indices]) ** 2
            kept = np.maximum(1 - own * terms, HALF_PRECISION)
            variances = _row_sums(X, terms / kept - at_zero[X.indices])
            variances += at_zero.sum() + diagonal.scale[0] ** 2
        return variances, kept

    def damping(self, block: Block, curvature: Array) -> Array:
        """Return what divides each row's curvature in the next round."""
        return 1 + curvature * self.variances(sparse.csr_array(block.X), curvature)[0]


@dataclass(frozen=True)
class GroupBeliefs:
    """Sparse tables of what each fold adds to the gradient and to the precisions."""

    beliefs: Beliefs
    folds: Folds
    gradients: Matrix
    precisions: Matrix

    def leave(self, block: Block, _: Leaving) -> tuple[Array, Array]:
        """Return the change in each row's score, and its variance."""
        if not len(block):
            return np.zeros(0), np.zeros(0)
        last = self.beliefs.rounds[-1]
        X = _centered(last, block)
        cells = np.repeat(self.folds.of(block), np.diff(X.indptr)), X.indices
        variance = last.scale[X.indices] ** 2
        variance /= np.maximum(1 - variance * self.precisions[cells], HALF_PRECISION)
        moves = X.data * variance * self.gradients[cells]
        length, left = stretch(1 - self.beliefs.prior[X.indices] * variance, moves)
        return _row_sums(X, moves * length), _row_sums(X, X.data**2 * variance / left)


def propagate(
    objective: Objective, fit: Quadratic, folds: Folds | None
) -> Beliefs | GroupBeliefs:
    """Make a pass for each round, and one more if there are ``folds``."""
    rows, prior = objective.rows, objective.penalty.terms(fit.origin, None)[2]
    beliefs = Beliefs(prior)
    for _ in range(_ROUNDS):
        earlier = beliefs
        first_row, diagonal = rows.reduce(partial(_round, fit, earlier))
        last = Diagonal.of(first_row, diagonal + prior, objective.free)
        beliefs = Beliefs(prior, (*earlier.rounds, last))
    if folds is None:
        return beliefs
    tables = rows.reduce(partial(_fold_sums, fit, earlier, last, folds))
    for table in tables:
        table.sum_duplicates()
    return GroupBeliefs(beliefs, folds, *tables)


def _round(fit: Quadratic, beliefs: Beliefs, block: Block) -> Array:
    own = fit.leaving(block).curvature
    curvature = own if fit.in_groups else own * block.turns
    return diagonal_sums(block, curvature / beliefs.damping(block, own))


def _fold_sums(
    fit: Quadratic, earlier: Beliefs, last: Diagonal, folds: Folds, block: Block
) -> tuple[Matrix, Matrix]:
    _, residual, curvature = fit.leaving(block)
    curvature /= earlier.damping(block, curvature)
    X = _centered(last, block)
    return folds.sums(block, residual, X), folds.sums(block, curvature, squared(X))


def _centered(diagonal: Diagonal, block: Block) -> Matrix:
    """Return ``[1, x]`` with its stored values centred."""
    X = with_ones(sparse.csr_array(block.X))
    X.data -= diagonal.center[X.indices]
    return X


def _row_sums(X: Matrix, values: Array) -> Array:
    """Sum one value for each stored entry along the rows."""
    terms = sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    return terms @ np.ones(X.shape[1])
