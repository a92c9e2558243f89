"""Fewer coordinates for wide data, without changing any ridge fit or refit.

A ridge fit lies in the span of its rows. So a row is fully described by its
coordinates in the training rows' span, and the length of what is left over. That
length is each embedding's last coordinate, and is zero for every training row.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from .._linalg.matrices import dense, row_dots, shifted, squared
from .._linalg.precision import EPS, HALF_PRECISION, SUM_ROUNDING
from .._typing import Array, Matrix

# With no more columns than this, no reduction repays its pass.
NARROW = 200
# Inner products of rows lose whatever is under this share of the largest.
_KERNEL_ROUNDING = 64 * EPS
# What is left of a row, or of its square, under this share of the whole is rounding.
_LEFTOVER_ROUNDING = 64 * SUM_ROUNDING
# The most values of sparse rows that are made dense in order to be factored: 512 MB.
_DENSE_VALUES = 2**26


@dataclass(frozen=True)
class UsedColumns:
    """Keeps the columns, of ``width``, in which some training row has a value."""

    used: Array
    width: int

    def apply(self, X: Matrix) -> Matrix:
        """Embed rows. If they are sparse, the time does not grow with the width."""
        X = sparse.csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        places = np.searchsorted(self.used, X.indices)
        inside = self.used.take(places, mode="clip") == X.indices
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        rest = np.sqrt(np.bincount(rows, X.data**2 * ~inside, X.shape[0]))
        outside = np.flatnonzero(rest)
        values = np.append(X.data[inside], rest[outside])
        places = np.append(places[inside], np.full(len(outside), len(self.used)))
        cells = np.array([np.append(rows[inside], outside), places], dtype=np.int32)
        return sparse.csr_array(
            (values, tuple(cells)), shape=(len(rest), len(self.used) + 1)
        )

    def lift(self, slopes: Array) -> Array:
        """Return slopes on the columns before the embedding."""
        lifted = np.zeros(self.width)
        lifted[self.used] = slopes[:-1]
        return lifted

    def lower(self, slopes: Array) -> Array:
        """Undo ``lift``."""
        return np.append(slopes[self.used], 0)


@dataclass(frozen=True)
class RowSpan:
    """Projects on the orthonormal basis ``rows.T @ mixing``; None is the identity."""

    rows: Matrix
    mixing: Array | None

    def apply(self, X: Matrix) -> Array:
        """Embed rows."""
        X = shifted(X, None)
        inside, square = self._inside(X), squared(X).sum(axis=1)
        if self.mixing is None:
            leftover = dense(X) - inside @ self.rows
            rest, least = row_dots(leftover, leftover), _LEFTOVER_ROUNDING**2
        else:
            rest, least = square - row_dots(inside, inside), _LEFTOVER_ROUNDING
        rest[rest <= least * square] = 0
        return np.column_stack([inside, np.sqrt(rest)])

    def _inside(self, X: Matrix) -> Array:
        products = dense(self.rows @ X.T).T
        return products if self.mixing is None else products @ self.mixing

    def lift(self, slopes: Array) -> Array:
        """Return slopes on the columns before the embedding."""
        shares = slopes[:-1] if self.mixing is None else self.mixing @ slopes[:-1]
        return shares @ self.rows

    def lower(self, slopes: Array) -> Array:
        """Undo ``lift``."""
        return np.append(self._inside(slopes[None]), 0)


@dataclass(frozen=True)
class Embedding:
    """Keeps the used ``columns``, and then projects on a ``span``. Each is optional."""

    columns: UsedColumns | None = None
    span: RowSpan | None = None

    @property
    def _steps(self) -> list[UsedColumns | RowSpan]:
        return [step for step in (self.columns, self.span) if step is not None]

    def apply(self, X: Matrix) -> Matrix:
        """Embed rows."""
        for step in self._steps:
            X = step.apply(X)
        return X

    def lift(self, slopes: Array) -> Array:
        """Return slopes on the columns before the embedding."""
        for step in reversed(self._steps):
            slopes = step.lift(slopes)
        return slopes

    def lower(self, slopes: Array) -> Array:
        """Undo ``lift``."""
        for step in self._steps:
            slopes = step.lower(slopes)
        return slopes


def embed(
    X: Matrix, weight: Array | None, ridge: float, most_rows: int
) -> tuple[Embedding, Matrix]:
    """Return an embedding that helps, if any does, and the training rows under it.

    ``ridge`` is the penalty's curvature, and ``most_rows`` limits the span's size.
    """
    if X.shape[1] <= NARROW:
        return Embedding(), X
    columns = span = None
    if sparse.issparse(X):
        used = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]))
        if 0 < len(used) < X.shape[1] - 1:
            columns = UsedColumns(used, X.shape[1])
            X = columns.apply(X)
    n_rows, width = X.shape
    if n_rows < most_rows and width > max(min(1.5 * n_rows, most_rows), NARROW):
        weight = np.ones(n_rows) if weight is None else weight
        present = shifted(X, None)[np.flatnonzero(weight)]
        span, inside = _row_span(present, weight[weight > 0], ridge)
        if span is not None:
            X = np.zeros((n_rows, inside.shape[1] + 1))
            X[weight > 0, :-1] = inside
    return Embedding(columns, span), X


def _row_span(X: Matrix, weight: Array, ridge: float) -> tuple[RowSpan | None, Matrix]:
    """Return the span and the rows' coordinates, from their inner products if safe."""
    rounding = _KERNEL_ROUNDING * squared(X).sum(axis=1).max()
    if not rounding:
        return None, None
    if not ridge:
        # Without a penalty to swamp the rounding, a typical column must do so.
        squares = weight @ squared(X)
        ridge = np.median(squares[squares > 0])
    if rounding * weight.max() < HALF_PRECISION * ridge:
        kernel = dense(X @ X.T)
        lower, order, rank, _ = lapack.dpstrf(kernel, tol=64 * rounding, lower=True)
        lower = np.tril(lower[:, :rank])
        inverse = lapack.dtrtri(lower[:rank], lower=True)[0]
        return RowSpan(X[order[:rank] - 1], inverse.T), lower[np.argsort(order)]
    if sparse.issparse(X) and X.shape[0] * X.shape[1] > _DENSE_VALUES:
        return None, None
    return _orthogonalized(dense(X))


def _orthogonalized(X: Array) -> tuple[RowSpan, Array]:
    """Factor the rows themselves, which is slower, but suits columns of any scales.

    With the largest columns first, pivoted QR keeps the digits of the small ones.
    """
    by_size = np.argsort(-np.abs(X).max(axis=0), kind="stable")
    basis, triangle, order = linalg.qr(X.T[by_size], mode="economic", pivoting=True)
    lengths = np.linalg.norm(X, axis=1)[order]
    kept = np.flatnonzero(np.abs(triangle.diagonal()) > _KERNEL_ROUNDING * lengths)
    rows = np.ascontiguousarray(basis[np.argsort(by_size)][:, kept].T)
    return RowSpan(rows, None), triangle[kept].T[np.argsort(order)]
