"""The dense Gram matrix of sparse rows.

SciPy's product finds both triangles of a sparse result, in two passes. Listing each
row's pairs of entries and adding them up is several times faster on one-hot data.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix

_FEWEST_PAIRS = 2**17


def sparse_gram(X: Matrix) -> Array:
    """Return ``X.T @ X`` for a CSR array without duplicate entries."""
    n_rows, width = X.shape
    # Rough nanoseconds: BLAS wins on narrow or well-filled rows, a few at a time.
    if n_rows * width * (2 + width / 30) < 1.5 * X.nnz**2 / max(n_rows, 1) + 1e5:
        size = max(_FEWEST_PAIRS // width, 256)
        pieces = (X[i : i + size].toarray() for i in range(0, n_rows, size))
        return sum((piece.T @ piece for piece in pieces), np.zeros((width, width)))
    half = np.zeros((1, width**2))
    for products, cells in _pairs(X, max(_FEWEST_PAIRS, 2 * width**2)):
        ends = np.array([0, len(cells)], dtype=cells.dtype)
        half += sparse.csr_array((products, cells, ends), shape=half.shape).toarray()
    half = half.reshape(width, width)
    gram = half + half.T
    np.fill_diagonal(gram, half.diagonal())
    return gram


def _pairs(X: Matrix, room: int) -> Iterator[tuple[Array, Array]]:
    """Yield at most ``room`` products at a time, with their cells in the result."""
    products, cells, used = np.empty(room), np.empty(room, dtype=np.int32), 0
    lengths = np.diff(X.indptr)
    for length in np.flatnonzero(np.bincount(lengths)[1:]) + 1:
        starts, n_pairs = X.indptr[:-1][lengths == length], length * (length + 1) // 2
        size = room // n_pairs
        for first in range(0, len(starts), size):
            entries = starts[first : first + size] + np.arange(length)[:, None]
            if used + n_pairs * entries.shape[1] > room:
                yield products[:used], cells[:used]
                used = 0
            values, columns = X.data[entries], X.indices[entries]
            for slot in range(length):
                shape = values[slot:].shape
                part = slice(used, used := used + shape[0] * shape[1])
                np.multiply(values[slot], values[slot:], products[part].reshape(shape))
                corner = columns[slot] * X.shape[1]
                np.add(corner, columns[slot:], cells[part].reshape(shape))
    yield products[:used], cells[:used]
