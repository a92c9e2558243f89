"""How many events and rows each indicator column marks."""

from functools import partial

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._data.columns import reduce_columns
from .._data.dataset import Dataset
from .._typing import Array, Matrix


def indicator_counts(data: Dataset) -> Array:
    """Return the events above the rows for each column; NaN unless it is 0/1.

    A frequency weight counts as that many rows, and a sampling weight as one.
    """
    counts = np.full((2, data.rows.n_columns), np.nan)
    index = np.flatnonzero(is_indicator(data.pilot.raw))
    if len(index):
        others, found = data.rows.reduce(partial(_block_counts, index, data.frequency))
        counts[:, index] = np.where(others, np.nan, found)
    return counts


def is_indicator(X: Matrix) -> Array:
    """Say which columns hold nothing but 0 and 1."""
    if not sparse.issparse(X):
        return ~reduce_columns(np.logical_or, (X != 0) & (X != 1), False)
    others = X.indices[(X.data != 0) & (X.data != 1)]
    return np.bincount(others, minlength=X.shape[1]) == 0


def _block_counts(index: Array, frequency: bool, block: Block) -> tuple[Array, Array]:
    block = block.take(block.weights > 0) if block.absent.size else block
    weights = block.weights if frequency else np.ones(len(block))
    counts = weights[block.events] @ block.raw[block.events], weights @ block.raw
    return ~is_indicator(block.raw)[index], np.array(counts)[:, index]
