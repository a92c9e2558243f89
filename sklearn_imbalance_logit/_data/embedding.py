"""Fewer coordinates for wide data, without changing any ridge fit.

A ridge fit lies in the span of its rows. So a row is fully described by its
coordinates in the training rows' span, and the length of what is left over.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from .._linalg.matrices import dense, shifted, squared
from .._typing import Array, Matrix
from .blocks import Block, join
from .rows import LocalRows

_NARROW = 200
# Inner products of rows lose whatever is under this share of the largest.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class UsedColumns:
    """Drops the sparse columns in which no training row has a value."""

    used: Array

    def apply(self, X: Matrix) -> Matrix:
        X = sparse.csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        rest = np.sqrt(squared(X) @ (~self.used).astype(np.float64))
        kept = X[:, np.flatnonzero(self.used)]
        return sparse.hstack([kept, sparse.csr_array(rest[:, None])], format="csr")

    def lift(self, slopes: Array) -> Array:
        lifted = np.zeros(len(self.used))
        lifted[self.used] = slopes[:-1]
        return lifted


@dataclass(frozen=True)
class RowSpan:
    """Projects on the orthonormal basis ``rows.T @ mixing``."""

    rows: Matrix
    mixing: Array

    def apply(self, X: Matrix) -> Array:
        X = shifted(X, None)
        inside = dense(X @ self.rows.T) @ self.mixing
        square = (X * X).sum(axis=1)
        rest = square - np.square(inside).sum(axis=1)
        return np.column_stack([inside, np.sqrt(rest * (rest > 1e-11 * square) + 0.0)])

    def lift(self, slopes: Array) -> Array:
        return self.mixing @ slopes[:-1] @ self.rows


Embedding = UsedColumns | RowSpan


def embed(
    rows: LocalRows, ridge: float, most_rows: int
) -> tuple[Embedding | None, LocalRows]:
    """Return an embedding if one helps, and the training rows under it.

    ``ridge`` is the penalty's curvature, and ``most_rows`` limits the span's size.
    """
    n_rows, width = rows.n_rows, rows.n_columns
    if width <= _NARROW:
        return None, rows
    embedding: Embedding | None = None
    if n_rows < most_rows and width > min(1.5 * n_rows, most_rows):
        block = join(rows.blocks)
        embedding, X = _row_span(block, ridge)
    if embedding is None and sparse.issparse(rows.blocks[0].raw):
        used = np.zeros(width, dtype=bool)
        for block in rows.blocks:
            used[block.raw.indices] = True
        if used.mean() < 0.9:
            embedding, block = UsedColumns(used), join(rows.blocks)
            X = embedding.apply(block.raw)
    if embedding is None:
        return None, rows
    return embedding, LocalRows.of(Block(X, block.is_event, block.weight), rows.threads)


def _row_span(block: Block, ridge: float) -> tuple[RowSpan | None, Matrix]:
    """Return the span and the rows' coordinates, unless rounding would spoil them."""
    X = block.X
    kernel = dense(X @ X.T)
    kernel[block.absent] = kernel[:, block.absent] = 0
    noise = _ROUNDING * kernel.diagonal().max()
    if not ridge:
        # Without a penalty to swamp the rounding, a typical column must do so.
        squares = block.weights @ squared(X)
        ridge = np.median(squares[squares > 0]) if squares.any() else 0
    if not 0 < noise * max(block.weights.max(), 1) < 1e-8 * ridge:
        return None, None
    lower, order, rank, _ = lapack.dpstrf(kernel, tol=100 * noise, lower=True)
    order -= 1
    coordinates = np.zeros((len(kernel), rank + 1))
    coordinates[order, :rank] = lower = np.tril(lower[:, :rank])
    inverse = lapack.dtrtri(lower[:rank], lower=True)[0]
    return RowSpan(X[order[:rank]], inverse.T), coordinates
