"""The logistic loss's gradient at many parameters at once."""

import numpy as np
from scipy import sparse

from ..._data.blocks import Block
from ..._typing import Array

# A tile of scores stays in the cache. It has enough columns for a matrix product to
# repay reading the rows.
_TILE_VALUES = 2**16
_DENSE_COLUMNS, _SPARSE_COLUMNS = 128, 8


def loss_gradients(block: Block, thetas: Array, rough: Array) -> Array:
    """Return the gradient at each row of ``thetas``.

    Exponentials take most of the time, so those marked ``rough`` have them in single
    precision. The loss's value would take three times as long, and is not found.
    """
    gradients = np.empty(thetas.shape)
    size = _SPARSE_COLUMNS if sparse.issparse(block.X) else _DENSE_COLUMNS
    size = max(size, _TILE_VALUES // max(len(block), 1))
    for precision, marks in ((np.float32, rough), (np.float64, ~rough)):
        index = marks.nonzero()[0]
        for first in range(0, len(index), size):
            some = index[first : first + size]
            columns = np.ascontiguousarray(-thetas[some].T)
            gradients[some] = _sum_tiles(block, columns, precision).T
    return gradients


def _sum_tiles(block: Block, negated: Array, precision: type) -> Array:
    """Return the gradient at each column of ``-negated``."""
    X, weights = block.X, block.weights.copy()
    weights[block.events] *= -1
    whole = sparse.issparse(X)
    height = max(len(block) if whole else _TILE_VALUES // negated.shape[1], 1)
    tops = range(0, len(block), height)
    ends = np.searchsorted(block.events, [*tops, len(block)])
    gradients = np.zeros(negated.shape)
    for top, first, last in zip(tops, ends, ends[1:], strict=False):
        rows = X if whole else X[top : top + height]
        tile = rows @ negated[1:]
        tile += negated[0]
        tile[block.events[first:last] - top] *= -1
        np.exp(tile, out=tile, dtype=precision, casting="same_kind")
        tile += 1
        np.divide(weights[top : top + height, None], tile, out=tile)
        gradients[0] += np.ones(len(tile)) @ tile
        gradients[1:] += rows.T @ tile
    return gradients
