"""Left-out variances without a factor, by Gaussian belief propagation.

The centred columns are taken to be uncorrelated, which rare words and identifiers
nearly are. Each slope's precision is then its prior's plus a term from each row, and
leaving a row out removes its term. A row says less of one slope when its other slopes
are in doubt, so a second round divides its curvature ``w`` by ``1 + w q'``. Nothing is
random, so the result does not depend on the order of the rows or the columns.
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
from .groups import Derivatives, Folds
from .losses import Loss
from .objective import Objective, diagonal_sums

_ROUNDS = 2


@dataclass(frozen=True)
class Cavity:
    """The centre and deviation of each coordinate, after each round."""

    rounds: tuple[Diagonal, ...] = ()

    def leave(
        self, block: Block, residual: Array, curvature: Array
    ) -> tuple[Array, Array]:
        """Return the change in each row's score, and its variance."""
        variances = self.variances(block, curvature)
        return residual * variances, variances

    def variances(self, block: Block, curvature: Array) -> Array:
        """Return each row's variance without itself: zero before the first round."""
        X, variances = sparse.csr_array(block.X), np.zeros(len(block))
        lengths = np.diff(X.indptr)
        for diagonal in self.rounds:
            own = np.repeat(curvature / (1 + curvature * variances), lengths)
            center, scale = diagonal.center[1:], diagonal.scale[1:]
            at_zero = (center * scale) ** 2
            terms = ((X.data - center[X.indices]) * scale[X.indices]) ** 2
            terms /= np.maximum(1 - own * terms, HALF_PRECISION)
            terms -= at_zero[X.indices]
            variances = _row_sums(X, terms) + at_zero.sum() + diagonal.scale[0] ** 2
        return variances


@dataclass(frozen=True)
class GroupCavity:
    """Sparse tables of what each fold adds to the gradient and to the precisions."""

    diagonal: Diagonal
    folds: Folds
    gradients: Matrix
    precisions: Matrix

    def leave(self, block: Block, *_: Array) -> tuple[Array, Array]:
        """Return the change in each row's score, and its variance."""
        X = _centered(self.diagonal, block)
        if not len(block):
            return np.zeros(0), np.zeros(0)
        cells = np.repeat(self.folds.of(block), np.diff(X.indptr)), X.indices
        variance = self.diagonal.scale[X.indices] ** 2
        variance /= np.maximum(1 - variance * self.precisions[cells], HALF_PRECISION)
        moves = X.data * variance
        return _row_sums(X, moves * self.gradients[cells]), _row_sums(X, moves * X.data)


def propagate(
    objective: Objective, theta: Array, derivatives: Derivatives, folds: Folds | None
) -> Cavity | GroupCavity:
    """Make a pass for each round. ``derivatives`` are those of what is left out."""
    rows, prior = objective.rows, objective.penalty.terms(theta, None)[2]
    cavity = Cavity()
    for _ in range(_ROUNDS):
        earlier = cavity
        first_row, diagonal = rows.reduce(
            partial(_round, objective.loss, theta, derivatives, earlier)
        )
        last = Diagonal.of(first_row, diagonal + prior, objective.free)
        cavity = Cavity((*earlier.rounds, last))
    if folds is None:
        return cavity
    tables = rows.reduce(partial(_fold_sums, derivatives, earlier, last, folds))
    for table in tables:
        table.sum_duplicates()
    return GroupCavity(last, folds, *tables)


def _round(
    loss: Loss, theta: Array, derivatives: Derivatives, cavity: Cavity, block: Block
) -> Array:
    own = derivatives(block)[1]
    curvature = loss.terms(block, block.scores(theta)).curvature
    return diagonal_sums(block, curvature / (1 + own * cavity.variances(block, own)))


def _fold_sums(
    derivatives: Derivatives,
    earlier: Cavity,
    last: Diagonal,
    folds: Folds,
    block: Block,
) -> tuple[Matrix, Matrix]:
    residual, curvature = derivatives(block)
    curvature /= 1 + curvature * earlier.variances(block, curvature)
    X = _centered(last, block)
    return folds.sums(block, residual, X), folds.sums(block, curvature, squared(X))


def _centered(diagonal: Diagonal, block: Block) -> Matrix:
    """Return ``[1, x]`` with its stored values centred."""
    X = with_ones(sparse.csr_array(block.X))
    X.data -= diagonal.center[X.indices]
    return X


def _row_sums(X: Matrix, values: Array) -> Array:
    """Sum one value for each stored entry along the rows."""
    return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape) @ np.ones(
        X.shape[1]
    )
