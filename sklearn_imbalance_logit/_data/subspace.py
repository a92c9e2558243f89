"""Fewer columns for wide data, which change no ridge fit or refit.

With each column scaled so that one ridge suits them all, a fit lies in the span of its
rows. So a row is fully described by its coordinates in the training rows' span, and by
the length of what is left over, which is zero for every training row.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from .._linalg.matrices import beside, dense, row_dots, shifted, shrunk, squared
from .._linalg.precision import EPS, HALF_PRECISION, SUM_ROUNDING
from .._typing import Array, Matrix

# With no more columns than this, no subspace repays its pass.
NARROW = 200
# A dense value is read about this many times as fast as a sparse one.
SPARSE_COST = 8
# A scaled row with a larger entry is shortened, so that its square stays finite.
_LARGEST_ENTRY = 1e140
# Inner products of rows lose whatever is under this share of the largest.
_KERNEL_ROUNDING = 64 * EPS
# What is left of a row, or of its square, under this share of the whole is rounding.
_LEFTOVER_ROUNDING = 64 * SUM_ROUNDING
# The most values of sparse rows that are made dense in order to be factored: 512 MB.
_DENSE_VALUES = 2**26


@dataclass(frozen=True)
class Subspace:
    """What becomes of ``width`` columns, in the order of these attributes.

    Attributes
    ----------
    held : columns whose slopes are fixed. They go last, as they are.
    scale : multiplies the others, so that each has the same ``ridge``.
    used : the columns to keep. The length of the rest follows them.
    basis, mixing : project on the orthonormal ``basis.T @ mixing``, where None is the
        identity. Again the length of the rest follows.
    """

    width: int
    ridge: float = 1.0
    held: Array = field(default_factory=lambda: np.arange(0))
    scale: Array | None = None
    used: Array | None = None
    basis: Matrix | None = None
    mixing: Array | None = None

    @classmethod
    def of(cls, precision: Array, held: Array, used: Array | None) -> "Subspace":
        """Suit some slopes' precisions, which are infinite for those that are fixed."""
        if (precision == precision[0]).all() and np.isfinite(precision[0]):
            return cls(len(precision), float(precision[0]), used=used)
        return cls(len(precision), 1.0, held, precision**-0.5, used)

    @property
    def size(self) -> int:
        """The number of new columns that are not held."""
        if self.basis is not None:
            return self.basis.shape[0] + 1
        return self.width if self.used is None else len(self.used) + 1

    def apply(self, X: Matrix) -> Matrix:
        """Return rows in the subspace. Sparse ones take no longer for being wide."""
        held = [dense(X[:, self.held])] if len(self.held) else []
        X = shifted(X if self.used is None else sparse.csr_array(X), None)
        if self.scale is not None:
            X = shrunk(_scaled(X, self.scale), _LARGEST_ENTRY)[0]
        X = X if self.used is None else _selected(X, self.used)
        X = X if self.basis is None else self._projected(X)
        return beside(X, *held) if held else X

    def _projected(self, X: Matrix) -> Array:
        inside, square = self._inside(X), squared(X).sum(axis=1)
        if self.mixing is None:
            leftover = dense(X) - inside @ self.basis
            rest, least = row_dots(leftover, leftover), _LEFTOVER_ROUNDING**2
        else:
            rest, least = square - row_dots(inside, inside), _LEFTOVER_ROUNDING
        rest[rest <= least * square] = 0
        return np.column_stack([inside, np.sqrt(rest)])

    def _inside(self, X: Matrix) -> Array:
        products = dense(self.basis @ X.T).T
        return products if self.mixing is None else products @ self.mixing

    def raw(self, theta: Array) -> Array:
        """Map an intercept and slopes to those of the wide columns."""
        slopes, wide = theta[1 : 1 + self.size], np.zeros(self.width + 1)
        if self.basis is not None:
            shares = slopes[:-1] if self.mixing is None else self.mixing @ slopes[:-1]
            slopes = shares @ self.basis
        if self.used is None:
            wide[1:] = slopes
        else:
            wide[1 + self.used] = slopes[:-1]
        if self.scale is not None:
            wide[1:] *= self.scale
        wide[0], wide[1 + self.held] = theta[0], theta[1 + self.size :]
        return wide

    def from_raw(self, theta: Array) -> Array:
        """Undo ``raw``, or return the nearest parameters that can."""
        slopes = theta[1:]
        if self.scale is not None:
            slopes = slopes / np.where(self.scale > 0, self.scale, np.inf)
        if self.used is not None:
            slopes = np.append(slopes[self.used], 0)
        if self.basis is not None:
            slopes = np.append(self._inside(slopes[None]), 0)
        return np.concatenate([theta[:1], slopes, theta[1 + self.held]])

    def spanning(self, X: Matrix, weight: Array) -> tuple["Subspace", Matrix]:
        """Go on to the span of rows that are in this subspace, and return them too."""
        present = X[np.flatnonzero(weight)][:, : self.size]
        if (span := _row_span(present, weight[weight > 0], self.ridge)) is None:
            return self, X
        basis, mixing, inside = span
        rows = np.zeros((len(weight), inside.shape[1] + 1))
        rows[weight > 0, :-1] = inside
        narrower = replace(self, basis=basis, mixing=mixing)
        return narrower, np.hstack([rows, dense(X[:, self.size :])])


def find_subspace(
    X: Matrix, weight: Array | None, precision: Array, held: Array, most_rows: int
) -> tuple[Subspace | None, Matrix]:
    """Return a subspace that helps, if any does, and the training rows in it.

    Only fewer than ``most_rows`` are reduced to their span.
    """
    (n_rows, width), used = X.shape, None
    if sparse.issparse(X) and width > NARROW:
        counts = np.bincount(X.indices, minlength=width) * np.isfinite(precision)
        if 0 < np.count_nonzero(counts) < width - 1:
            width = len(used := np.flatnonzero(counts)) + 1
    spans = n_rows < most_rows and width > max(min(1.5 * n_rows, most_rows), NARROW)
    if used is None and not spans:
        return None, X
    subspace = Subspace.of(precision, held, used)
    X, weight = subspace.apply(X), np.ones(n_rows) if weight is None else weight
    return subspace.spanning(X, weight) if spans else (subspace, X)


def _scaled(X: Matrix, scale: Array) -> Matrix:
    if not sparse.issparse(X):
        return X * scale
    return sparse.csr_array((X.data * scale[X.indices], X.indices, X.indptr), X.shape)


def _selected(X: Matrix, used: Array) -> Matrix:
    """Keep some columns of sparse rows, and put the length of the others last."""
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    places = np.searchsorted(used, X.indices).astype(X.indices.dtype)
    inside = used.take(places, mode="clip") == X.indices
    places[~inside] = len(used)
    parts = np.where(inside, X.data, X.data**2), places, X.indptr.copy()
    X = sparse.csr_array(parts, shape=(X.shape[0], len(used) + 1))
    X.sum_duplicates()
    np.sqrt(X.data, out=X.data, where=X.indices == len(used))
    X.eliminate_zeros()
    return X


def _row_span(X: Matrix, weight: Array, ridge: float) -> tuple | None:
    """Return a basis, its mixing and the rows in it, by inner products if safe."""
    rounding = _KERNEL_ROUNDING * squared(X).sum(axis=1).max()
    if not rounding:
        return None
    if not ridge:
        # Without a penalty to swamp the rounding, a typical column must do so.
        squares = weight @ squared(X)
        ridge = np.median(squares[squares > 0])
    if rounding * weight.max() < HALF_PRECISION * ridge:
        kernel = dense(X @ X.T)
        lower, order, rank, _ = lapack.dpstrf(kernel, tol=64 * rounding, lower=True)
        lower = np.tril(lower[:, :rank])
        inverse = lapack.dtrtri(lower[:rank], lower=True)[0]
        return X[order[:rank] - 1], inverse.T, lower[np.argsort(order)]
    if sparse.issparse(X) and X.shape[0] * X.shape[1] > _DENSE_VALUES:
        return None
    return _orthogonalized(dense(X))


def _orthogonalized(X: Array) -> tuple[Array, None, Array]:
    """Factor the rows themselves, which is slower, but suits columns of any scales.

    With the largest columns first, pivoted QR keeps the digits of the small ones.
    """
    by_size = np.argsort(-np.abs(X).max(axis=0), kind="stable")
    basis, triangle, order = linalg.qr(X.T[by_size], mode="economic", pivoting=True)
    lengths = np.linalg.norm(X, axis=1)[order]
    kept = np.flatnonzero(np.abs(triangle.diagonal()) > _KERNEL_ROUNDING * lengths)
    rows = np.ascontiguousarray(basis[np.argsort(by_size)][:, kept].T)
    return rows, None, triangle[kept].T[np.argsort(order)]
