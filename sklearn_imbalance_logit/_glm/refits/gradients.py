"""The logistic loss's gradient at many parameters at once."""

import numpy as np
from scipy import sparse

from ..._data.blocks import Block
from ..._typing import Array

# A tile of scores stays in the cache. It has enough columns for a matrix product to
# repay reading the rows.
_TILE_VALUES = 2**16
_DENSE_COLUMNS, _SPARSE_COLUMNS = 128, 8


def loss_gradients(block: Block, thetas: Array) -> Array:
    """Return the gradient at each row of ``thetas``.

    The loss's value would take three times as long, so it is not found.
    """
    X, signs = block.X, np.full((len(block), 1), -1.0)
    signs[block.events] = 1
    weights = -signs * block.weights[:, None]
    gradients = np.zeros(thetas.shape[::-1])
    is_sparse = sparse.issparse(X)
    across = _SPARSE_COLUMNS if is_sparse else _DENSE_COLUMNS
    across = min(max(across, _TILE_VALUES // max(len(block), 1)), len(thetas))
    down = max(_TILE_VALUES // across, len(block) if is_sparse else 0)
    for first in range(0, len(thetas), across):
        some = slice(first, first + across)
        columns = np.ascontiguousarray(thetas[some].T)
        for top in range(0, len(block), down):
            part = slice(top, top + down)
            rows = X if is_sparse else X[part]
            tile = rows @ columns[1:]
            tile += columns[0]
            tile *= signs[part]
            np.exp(tile, out=tile)
            tile += 1
            np.divide(weights[part], tile, out=tile)
            gradients[0, some] += np.ones(len(tile)) @ tile
            gradients[1:, some] += rows.T @ tile
    return np.ascontiguousarray(gradients.T)
