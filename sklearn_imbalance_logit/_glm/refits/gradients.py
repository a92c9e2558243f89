"""The logistic loss's gradient at many parameters at once."""

import numpy as np
from scipy import sparse

from ..._data.blocks import Block
from ..._typing import Array

# A tile of scores stays in the cache. It has enough columns for a matrix product to
# repay reading the rows.
_TILE_VALUES = 2**16
_DENSE_COLUMNS, _SPARSE_COLUMNS = 128, 8
# With fewer rows, a pass is too short to be worth splitting by precision.
_ROUGH_ROWS = 200


def rough_error(n_rows: int, total_curvature: float) -> float | None:
    """Bound the whitened error of a rough gradient, if one would save time.

    It is the gradient at scores that are each out by about twice the rounding.
    """
    rounding = 2 * float(np.finfo(np.float32).eps)
    return rounding * np.sqrt(total_curvature) if n_rows > _ROUGH_ROWS else None


def loss_gradients(block: Block, thetas: Array, rough: Array | None) -> Array:
    """Return the gradient at each row of ``thetas``.

    Exponentials take most of the time, so those marked ``rough`` have them in single
    precision. The loss's value would take three times as long, and is not found.
    """
    size = _SPARSE_COLUMNS if sparse.issparse(block.X) else _DENSE_COLUMNS
    size = max(size, _TILE_VALUES // max(len(block), 1))
    gradients = np.empty(thetas.shape)
    groups: list[tuple[type, Array]] = [(np.float64, np.arange(len(thetas)))]
    if rough is not None:
        groups = [(np.float32, rough.nonzero()[0]), (np.float64, (~rough).nonzero()[0])]
    for precision, index in groups:
        for first in range(0, len(index), size):
            some = index[first : first + size]
            columns = np.negative(thetas.take(some, axis=0).T, order="C")
            gradients[some] = _sum_tiles(block, columns, precision).T
    return gradients


def _sum_tiles(block: Block, negated: Array, precision: type) -> Array:
    """Return the gradient at each column of ``-negated``."""
    X, weights = block.X, block.weights.copy()
    weights[block.events] *= -1
    whole = sparse.issparse(X)
    height = max(len(block) if whole else _TILE_VALUES // negated.shape[1], 1)
    tops = range(0, len(block), height)
    ends = block.events.searchsorted([*tops, len(block)]).tolist()
    gradients, ones = np.zeros(negated.shape), np.ones(min(height, len(block)))
    for top, first, last in zip(tops, ends, ends[1:], strict=False):
        rows = X if whole else X[top : top + height]
        tile = rows @ negated[1:]
        tile += negated[0]
        tile[block.events[first:last] - top] *= -1
        np.exp(tile, out=tile, dtype=precision, casting="same_kind")
        tile += 1
        np.divide(weights[top : top + height, None], tile, out=tile)
        gradients[0] += ones[: len(tile)] @ tile
        gradients[1:] += rows.T @ tile
    return gradients
