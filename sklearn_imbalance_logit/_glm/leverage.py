"""How uncertain a fit is at a row. Times the row's curvature, that is its leverage."""

import numpy as np

from .._data.blocks import Block
from .._linalg.matrices import row_dots
from .._typing import Array

_PANEL = 48


def score_variances(block: Block, whitener: Array) -> Array:
    """Return ``x @ inv(H) @ x`` for each row, where ``inv(H) = W @ W.T``."""
    whites = (piece.scores(whitener) for piece in block.pieces(whitener.shape[1]))
    return np.concatenate([row_dots(white, white) for white in whites])
