"""A ridge fit of wide data: in a subspace, or without forming its Hessian."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._data.coordinates import Coordinates
from .._data.dataset import Dataset
from .._data.rows import LocalRows, Rows
from .._data.subspace import NARROW, SPARSE_COST, Subspace
from .._linalg.matrices import dense
from .._typing import Array, Matrix
from .newton import Solution
from .objective import Objective
from .penalties import Ridge

# With no more rows than this, a fit in their span is 3 to 10 times as fast as products.
_FEW_ROWS = 200


class Sparsity(NamedTuple):
    """The free columns that have a value, and how many of them a row has on average.

    ``n_rows`` counts every copy if weights are frequencies. ``held`` are the columns
    whose slopes are fixed, but not at zero.
    """

    used: Array
    per_row: float
    n_rows: float
    held: Array

    @classmethod
    def of(cls, objective: Objective, theta: Array, frequency: bool) -> "Sparsity":
        n_rows, counts = objective.rows.reduce(partial(_count_values, frequency))
        free = np.zeros(len(theta), dtype=bool)
        free[objective.free] = True
        used, held = free[1:] & (counts > 0), ~free[1:] & (theta[1:] != 0)
        per_row = counts @ (used | held) / n_rows
        return cls(np.flatnonzero(used), per_row, n_rows, np.flatnonzero(held))

    @property
    def mostly_zero(self) -> bool:
        return bool(SPARSE_COST * self.per_row < len(self.used))


def _count_values(frequency: bool, block: Block) -> tuple[float, Array]:
    copies = block.weights if frequency else 1.0 * (block.weights > 0)
    X = block.X
    if sparse.issparse(X):
        each = np.repeat(copies, np.diff(X.indptr)) * (X.data != 0)
        return copies.sum(), np.bincount(X.indices, each, X.shape[1])
    if block.weight is None:
        return len(block), (X != 0).sum(axis=0, dtype=np.uint32) * 1.0
    return copies.sum(), copies @ (X != 0)


def has_firm_ridge(objective: Objective) -> bool:
    """Say whether a ridge holds each free slope on its own, so an optimum exists."""
    penalty, free = objective.penalty, objective.free
    if not isinstance(penalty, Ridge) or penalty.mixing is not None:
        return False
    return bool(penalty and penalty.precision[free[free > 0]].all())


def on_used_columns(objective: Objective, sparsity: Sparsity) -> Objective:
    """Drop the empty columns. Dense rows are copied only if that is most of them."""
    rows, used, mostly_zero = objective.rows, sparsity.used, sparsity.mostly_zero
    drops = mostly_zero or 0 < 2 * len(used) < rows.n_columns
    if drops and has_firm_ridge(objective):
        subspace = _subspace(objective, sparsity, used)
        columns = partial(_stored_as, mostly_zero, subspace)
        rows = rows.with_columns(columns, subspace.size + len(subspace.held))
        objective = _within(objective, subspace, rows)
    stored = sparsity.per_row if mostly_zero else rows.n_columns
    return replace(
        objective, rows=rows.at_hand(stored * rows.n_rows), matrix_free=False
    )


def _stored_as(as_sparse: bool, subspace: Subspace, X: Matrix) -> Matrix:
    return subspace.apply(X) if as_sparse else dense(subspace.apply(X))


def on_row_span(objective: Objective, sparsity: Sparsity) -> Objective:
    """Go on to a column for each row, if there are fewer rows than slopes."""
    rows, subspace = objective.rows, objective.made_by.subspace
    few = min(sparsity.n_rows, rows.n_rows) < len(sparsity.used)
    if not (few and has_firm_ridge(objective)):
        return objective
    block = rows.gather(lambda block: np.flatnonzero(block.weights))
    X = block.X
    if subspace is None:
        X = (subspace := _subspace(objective, sparsity, None)).apply(X)
    subspace, X = subspace.spanning(X, block.weights)
    return _within(
        objective, subspace, LocalRows.of(block.with_columns(X), rows.threads)
    )


def _subspace(objective: Objective, sparsity: Sparsity, used: Array | None) -> Subspace:
    return Subspace.of(objective.slope_precisions, sparsity.held, used)


def _within(objective: Objective, subspace: Subspace, rows: Rows) -> Objective:
    """Return the same objective, of rows that have been taken to a subspace."""
    assert isinstance(objective.penalty, Ridge)
    counts = 1, subspace.size, len(subspace.held)
    precision = np.repeat([objective.penalty.precision[0], subspace.ridge, 0], counts)
    free = np.arange(0 if objective.free_intercept else 1, subspace.size + 1)
    loss, made_by = objective.loss.for_rows(rows), Coordinates(subspace=subspace)
    return Objective(rows, loss, Ridge(precision), free, made_by=made_by)


def prefers_products(data: Dataset) -> bool:
    """Say whether a ridge fit is faster if it never forms its Hessian."""
    rows, pilot = data.rows, data.pilot
    if rows.n_columns <= NARROW:
        return False
    values = pilot.X.data if sparse.issparse(pilot.X) else pilot.X
    return _products_win(rows, np.count_nonzero(values) / max(len(pilot), 1))


def _products_win(rows: Rows, per_row: float) -> bool:
    """Compare rough nanoseconds for one Newton step, of some 15 products."""
    n_rows, width = rows.n_rows, rows.n_columns
    if rows.slow_to_read:
        return False
    if SPARSE_COST * per_row < width:
        return 30 * n_rows * per_row + 1e6 < n_rows * per_row**2 + width**3 / 60
    return width > n_rows


def cheapest(objective: Objective, sparsity: Sparsity) -> Objective:
    """Return the form of an objective that is the fastest to solve."""
    used = on_used_columns(objective, sparsity)
    if not sparsity.mostly_zero and used.rows.n_rows <= _FEW_ROWS:
        return on_row_span(used, sparsity)
    return replace(used, matrix_free=_products_win(used.rows, sparsity.per_row))


def widened(solution: Solution, smaller: Objective, whole: Objective) -> Solution:
    """Return the whole objective's solution, from that of a smaller form."""
    if smaller.rows is whole.rows and smaller.wide == whole.wide:
        return solution
    point = whole.evaluate(smaller.made_by.raw(solution.theta), True)
    return replace(solution, theta=point.theta, point=point)
