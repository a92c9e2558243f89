"""The same ridge fit in fewer coordinates, or without forming its Hessian.

A ridge leaves the slope of an empty column at zero. And with each column scaled so that
the ridge is the same on all, the slopes lie in the span of the rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._data.embedding import NARROW
from .._data.rows import LocalRows, Rows
from .._linalg.matrices import dense
from .._linalg.rank import orthonormal_rows
from .._typing import Array, Matrix
from .newton import Solution
from .objective import Objective
from .penalties import Ridge

# With no more rows than this, finding their span costs less than products would.
_FEW_ROWS = 200
# Rows that are slow to read are fetched once if they hold no more values than this.
FETCHED_VALUES = 2**23
# A dense value is read about this many times as fast as a sparse one.
SPARSE_COST = 8


@dataclass(frozen=True)
class Reduction:
    """An ``objective`` on some ``coordinates`` of a larger one, which has ``size``.

    ``n_rows`` counts every copy if weights are frequencies, and ``per_row`` is the mean
    number of values other than zero. With a ``span``, the parameters on those
    coordinates are ``span @ theta``, and ``metric`` is the ridge that they had.
    """

    objective: Objective
    coordinates: Array
    size: int
    n_rows: float
    per_row: float
    mostly_zero: bool
    span: Array | None = None
    metric: Array | None = None

    def lower(self, theta: Array) -> Array:
        """Return the nearest parameters of the smaller objective."""
        theta = theta[self.coordinates]
        return theta if self.span is None else (theta * self.metric) @ self.span

    def lift(self, theta: Array) -> Array:
        """Return the parameters of the larger objective."""
        lifted = np.zeros(self.size)
        lifted[self.coordinates] = theta if self.span is None else self.span @ theta
        return lifted


def used_columns(objective: Objective, held: Array, frequency: bool) -> Reduction:
    """Keep the free columns that have a value, and those in which ``held`` has one.

    Dense rows are copied only if that drops most of their columns.
    """
    rows, penalty = objective.rows, objective.penalty
    assert isinstance(penalty, Ridge)
    n_rows, counts = rows.reduce(partial(_count_values, frequency))
    free = np.zeros(len(held), dtype=bool)
    free[objective.free] = True
    used = np.append(True, (free[1:] & (counts > 0)) | (held[1:] != 0))
    n_values = counts @ used[1:]
    mostly_zero = _is_mostly_zero(n_values / n_rows, used[1:].sum())
    if penalty.mixing is None and (mostly_zero or used.mean() < 0.5):
        kept = np.flatnonzero(used)
        rows = rows.with_columns(partial(_stored_as, mostly_zero, kept), len(kept) - 1)
    else:
        kept = np.arange(len(held))
    stored = n_values / n_rows if mostly_zero else len(kept)
    if rows.slow_to_read and stored * rows.n_rows <= FETCHED_VALUES:
        rows = LocalRows.of(rows.gather(_present), rows.threads)
    penalty = replace(penalty, precision=penalty.precision[kept])
    smaller = Objective(rows, objective.loss.on(kept), penalty, free[kept].nonzero()[0])
    return Reduction(smaller, kept, len(held), n_rows, n_values / n_rows, mostly_zero)


def _is_mostly_zero(per_row: float, width: int) -> bool:
    return bool(SPARSE_COST * per_row < width)


def _present(block: Block) -> Array:
    return np.flatnonzero(block.weights)


def _count_values(frequency: bool, block: Block) -> tuple[float, Array]:
    copies = block.weights if frequency else 1.0 * (block.weights > 0)
    X = block.X
    if sparse.issparse(X):
        each = np.repeat(copies, np.diff(X.indptr)) * (X.data != 0)
        return copies.sum(), np.bincount(X.indices, each, X.shape[1])
    if block.weight is None:
        return len(block), (X != 0).sum(axis=0, dtype=np.uint32) * 1.0
    return copies.sum(), copies @ (X != 0)


def select(coordinates: Array, X: Matrix) -> Matrix:
    """Return the columns of some coordinates, of which the first is the intercept."""
    return X[:, coordinates[1:] - 1] if len(coordinates) <= X.shape[1] else X


def _stored_as(as_sparse: bool, coordinates: Array, X: Matrix) -> Matrix:
    X = select(coordinates, X)
    return sparse.csr_array(X) if as_sparse else dense(X)


def row_span(reduction: Reduction) -> Reduction:
    """Replace the free slopes by one for each row, if there are fewer rows."""
    objective = reduction.objective
    penalty, slopes = objective.penalty, objective.free[objective.free > 0]
    assert isinstance(penalty, Ridge)
    positive = penalty.mixing is None and penalty.precision[slopes].all()
    if not positive or min(reduction.n_rows, objective.rows.n_rows) >= len(slopes):
        return reduction
    block = objective.rows.gather(_present)
    others = np.setdiff1d(np.arange(len(reduction.coordinates)), slopes)
    scale = penalty.precision[slopes] ** -0.5
    scaled = dense(select(np.append(0, slopes), block.X)) * scale
    inside, basis = orthonormal_rows(scaled)
    span = np.zeros((len(reduction.coordinates), len(others) + len(block)))
    span[others, np.arange(len(others))] = 1
    span[slopes, len(others) :] = (basis * scale).T
    X = np.hstack([dense(block.X[:, others[1:] - 1]), inside])
    rows: Rows = LocalRows.of(block.with_columns(X), objective.rows.threads)
    precision = np.append(penalty.precision[others], np.ones(len(block)))
    free = np.arange(len(others), X.shape[1] + 1)
    free = np.append(0, free) if objective.free_intercept else free
    metric = np.ones(len(span))
    metric[slopes] = penalty.precision[slopes]
    smaller = Objective(rows, objective.loss.on(span), Ridge(precision), free)
    return replace(reduction, objective=smaller, span=span, metric=metric)


def prefers_products(data: Dataset) -> bool:
    """Say whether a ridge fit is faster if it never forms its Hessian."""
    rows, pilot = data.rows, data.pilot
    if rows.n_columns <= NARROW:
        return False
    values = pilot.X.data if sparse.issparse(pilot.X) else pilot.X
    per_row = np.count_nonzero(values) / max(len(pilot), 1)
    return _products_win(rows, per_row) and not rows.slow_to_read


def _products_win(rows: Rows, per_row: float) -> bool:
    """Compare rough nanoseconds for one Newton step, of some 15 products."""
    n_rows, width = rows.n_rows, rows.n_columns
    if _is_mostly_zero(per_row, width):
        return 30 * n_rows * per_row + 1e6 < n_rows * per_row**2 + width**3 / 60
    return width > n_rows


def cheapest(used: Reduction) -> Reduction:
    """Return the form of an objective that is the fastest to solve."""
    rows = used.objective.rows
    if not used.mostly_zero and rows.n_rows <= _FEW_ROWS:
        return row_span(used)
    products = _products_win(rows, used.per_row) and not rows.slow_to_read
    return replace(used, objective=replace(used.objective, matrix_free=products))


def lifted(reduction: Reduction, objective: Objective, solution: Solution) -> Solution:
    """Return the larger objective's solution, from that of its reduction."""
    point = objective.evaluate(reduction.lift(solution.theta), True)
    return replace(solution, theta=point.theta, point=point)
