"""How uncertain a fit is at a row. Times the row's curvature, that is its leverage."""

import numpy as np

from .._data.blocks import Block
from .._linalg.matrices import row_dots
from .._typing import Array

_VALUES_AT_ONCE = 2**18


def score_variances(block: Block, whitener: Array) -> Array:
    """Return ``x @ inv(H) @ x`` for each row, where ``inv(H) = W @ W.T``."""
    size = max(_VALUES_AT_ONCE // max(whitener.shape[1], 1), 256)
    variances = np.empty(len(block))
    for start in range(0, len(block), size):
        part = slice(start, start + size)
        white = (block.X if len(block) <= size else block.X[part]) @ whitener[1:]
        white += whitener[0]
        variances[part] = row_dots(white, white)
    return variances
