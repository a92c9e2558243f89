"""Operations that read the same on dense and on sparse rows."""

from functools import reduce

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix


def shifted(X: Matrix, shift: Array | None) -> Matrix:
    """Return ``X - shift`` in float64, copying only if that changes something."""
    if shift is None:
        return X.astype(np.float64, copy=False)
    if sparse.issparse(X):
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        return X - ones @ sparse.csr_array(shift[None])
    return np.subtract(X, shift, dtype=np.float64)


def scale_rows(X: Matrix, factor: Array) -> Matrix:
    """Multiply each row by its own factor."""
    if sparse.issparse(X):
        data = X.data * np.repeat(factor, np.diff(X.indptr))
        return sparse.csr_array((data, X.indices, X.indptr), shape=X.shape)
    return X * factor[:, None]


def shrunk(X: Matrix, largest: float) -> tuple[Matrix, Array | float]:
    """Divide rows so that no entry exceeds ``largest``. Return the divisors too."""
    values = X.data if sparse.issparse(X) else X
    if max(float(values.max(initial=0)), -float(values.min(initial=0))) <= largest:
        return X, 1.0
    divisor = np.maximum(dense(abs(X).max(axis=1)).ravel() / largest, 1)
    return scale_rows(X, 1 / divisor), divisor


def squared(X: Matrix) -> Matrix:
    """Square every entry."""
    if sparse.issparse(X):
        return sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
    return np.square(X)


def dense(X: Matrix) -> Array:
    """Return a small piece of data as a NumPy array."""
    return X.toarray() if sparse.issparse(X) else X


def stack(pieces: list[Matrix]) -> Matrix:
    """Put pieces one above the other."""
    if sparse.issparse(pieces[0]):
        return sparse.vstack(pieces, format="csr")
    return np.concatenate(pieces)


def beside(*parts: Matrix) -> Matrix:
    """Put parts side by side, as CSR if any is sparse."""
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack(parts)


def with_ones(X: Matrix) -> Matrix:
    """Prepend the intercept's column."""
    return beside(np.ones((X.shape[0], 1)), X)


def linear_scores(X: Matrix, slopes: Array, intercept: float) -> Array:
    """Return ``X @ slopes + intercept`` without a float64 copy of a large ``X``."""
    if X.dtype == np.float64 or sparse.issparse(X):
        return X @ slopes + intercept
    size = 2**16 // X.shape[1] + 1
    pieces = (shifted(X[i : i + size], None) for i in range(0, len(X), size))
    return np.concatenate([piece @ slopes for piece in pieces]) + intercept


def row_dots(left: Matrix, right: Array) -> Array:
    """Return the dot product of each row of one array with that row of the other."""
    if not isinstance(left, np.ndarray):
        return left.multiply(right).sum(axis=1)
    # BLAS repays a call for each row if the rows are few, or contiguous and long.
    if len(left) < 256 or (left.shape[1] > 256 and left.strides[1] == left.itemsize):
        return np.vecdot(left, right)
    return np.einsum("ij,ij->i", left, right)


def least(values: Array, empty: float = np.inf) -> float:
    """Return a vector's minimum. On a short one, ``min`` takes three times as long."""
    return values.item(values.argmin()) if len(values) else empty


def greatest(values: Array, empty: float = -np.inf) -> float:
    """Return the maximum of all the values, as quickly."""
    return values.item(values.argmax()) if values.size else empty


def slices(length: int, size: int) -> list[slice]:
    """Cut a range into pieces of at most ``size``. An empty range has one piece."""
    return [slice(start, start + size) for start in range(0, max(length, 1), size)]


def product_slices(n_rows: int, width: int) -> list[slice]:
    """Cut rows so that their dense product with ``width`` columns stays small."""
    return slices(n_rows, max(2**17 // max(width, 1), 256))


def sparing_product(X: Matrix, directions: Matrix) -> Matrix:
    """Return ``X @ directions``, as CSR if both are mostly zero."""
    if sparse.issparse(X) and 4 * (directions != 0).sum() < np.prod(directions.shape):
        return sparse.csr_array(X @ sparse.csr_array(directions))
    return dense(X @ directions)


def row_norms(rows: Array) -> Array:
    """Return the length of each row."""
    return np.sqrt(row_dots(rows, rows))


def gram(X: Matrix) -> Array:
    """Return ``X.T @ X`` as a dense array."""
    if not sparse.issparse(X):
        return X.T.dot(X)
    n_rows, width = X.shape
    # Rough nanoseconds: BLAS wins on narrow or well-filled rows, a few at a time.
    if n_rows * width * (2 + width / 30) > 3 * X.nnz**2 / max(n_rows, 1) + 1e5:
        return (X.T @ X).toarray()
    return reduce(np.add, (gram(X[p].toarray()) for p in product_slices(*X.shape)))
