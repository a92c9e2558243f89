"""Statistics of each column."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._linalg.matrices import dense, squared
from .._typing import Array, Matrix
from .blocks import Block

# Sums of squares lose about two digits to a column this many spreads from zero.
_LARGEST_OFFSET = 16.0


@dataclass(frozen=True)
class Columns:
    """Each column's exact statistics. In ``low`` and ``high``, row 1 is the events'."""

    low: Array
    high: Array
    two_valued: Array

    @property
    def range(self) -> Array:
        return self.high.max(axis=0) - self.low.min(axis=0)


def row_lengths(X: Matrix, unit: Array) -> Array:
    """Return the length of each ``[1, x]``, with every column in its own unit."""
    return np.sqrt(1 + squared(X) @ unit**-2.0)


def locate(X: Matrix) -> tuple[Array | None, Array]:
    """Return the shift, if any is needed, and the spread that a few rows suggest."""
    median, spread = np.zeros((2, X.shape[1]))
    used = np.unique(X.indices) if sparse.issparse(X) else slice(None)
    values = np.sort(dense(X[:, used]), axis=0)
    n_rows, width = values.shape
    median[used] = values[n_rows // 2]
    distances = np.sort(np.abs(values - median[used]), axis=0)
    middle = n_rows - 1 - np.count_nonzero(distances, axis=0) // 2
    spread[used] = distances[middle, np.arange(width)]
    far = np.abs(median) > _LARGEST_OFFSET * spread
    spread[spread == 0] = np.inf
    return (np.where(far, median, 0.0) if far.any() else None), spread


def column_bounds(X: Matrix) -> tuple[Array, Array]:
    """Return each column's minimum and maximum: +inf and -inf if there is no row."""
    if not sparse.issparse(X):
        X = X.astype(np.float64, copy=False)
        return X.min(axis=0, initial=np.inf), X.max(axis=0, initial=-np.inf)
    has_zero = np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
    low, high = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return low, high


def has_inner_value(X: Matrix, low: Array, high: Array) -> Array:
    if not sparse.issparse(X):
        return ((low < X) & (high > X)).any(axis=0)
    inner = (low < 0) & (high > 0)
    inner &= np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
    inner[X.indices[(X.data > low[X.indices]) & (X.data < high[X.indices])]] = True
    return inner


def describe_columns(block: Block) -> tuple[Array, ...]:
    classes = [block.X[block.present(event)] for event in (False, True)]
    low, high = np.stack([column_bounds(X) for X in classes], axis=1)
    ends = low.min(axis=0), high.max(axis=0)
    several = has_inner_value(classes[0], *ends) | has_inner_value(classes[1], *ends)
    return low, high, several


def merge_descriptions(
    left: tuple[Array, ...], right: tuple[Array, ...]
) -> tuple[Array, ...]:
    low, high = np.minimum(left[0], right[0]), np.maximum(left[1], right[1])
    seen = np.concatenate([left[0], left[1], right[0], right[1]])
    inner = has_inner_value(seen, low.min(axis=0), high.max(axis=0))
    return low, high, left[2] | right[2] | inner
