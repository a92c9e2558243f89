"""Fewer coordinates for wide data, without changing any ridge fit.

A ridge fit lies in the span of its rows. So a row is fully described by its
coordinates in the training rows' span, and the length of what is left over.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._numerics.blocks import Block, dense, join, shifted, squared
from .._numerics.curvature import MAX_MATRIX_WIDTH
from .._numerics.rows import LocalRows, Rows
from .._numerics.types import Array, Matrix

_NARROW = 200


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
        return np.column_stack([inside, np.sqrt(rest * (rest > 1e-13 * square) + 0.0)])

    def lift(self, slopes: Array) -> Array:
        return self.mixing @ slopes[:-1] @ self.rows


Embedding = UsedColumns | RowSpan


def embed(rows: LocalRows, C: float) -> tuple[Embedding | None, Rows]:
    """Return an embedding if one helps, and the training rows under it."""
    n_rows, width = rows.n_rows, rows.n_columns
    embedding: Embedding | None = None
    if n_rows < MAX_MATRIX_WIDTH and width > min(
        max(2 * n_rows, _NARROW), MAX_MATRIX_WIDTH
    ):
        embedding = _row_span(join(rows.blocks), C)
    if embedding is None and width > _NARROW and sparse.issparse(rows.blocks[0].raw):
        used = np.zeros(width, dtype=bool)
        for block in rows.blocks:
            used[block.raw.indices] = True
        embedding = UsedColumns(used) if used.mean() < 0.9 else None
    if embedding is None:
        return None, rows
    blocks = [Block(embedding.apply(b.raw), b.is_event, b.weight) for b in rows.blocks]
    return embedding, LocalRows.of(join(blocks), rows.threads)


def _row_span(block: Block, C: float) -> RowSpan | None:
    X = block.take(np.flatnonzero(block.weights)).X
    values, vectors = np.linalg.eigh(dense(X @ X.T))
    # Inner products lose whatever is under rounding, which the penalty must swamp.
    noise = 1e-14 * values[-1]
    if noise * C * max(block.weights.max(), 1) > 1e-7:
        return None
    kept = values > noise
    return RowSpan(X, vectors[:, kept] / np.sqrt(values[kept]))
