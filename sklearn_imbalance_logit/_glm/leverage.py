"""How uncertain a fit is at a row. Times the row's curvature, that is its leverage."""

import numpy as np

from .._data.blocks import Block
from .._typing import Array


def score_variances(block: Block, whitener: Array) -> Array:
    """Return ``x @ inv(H) @ x`` for each row, where ``inv(H) = W @ W.T``."""
    parts = [_variances(piece, whitener) for piece in block.pieces(whitener.shape[1])]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _variances(block: Block, whitener: Array) -> Array:
    white = block.transposed_scores(whitener)
    return np.einsum("ij,ij->j", white, white)
