"""How uncertain a fit is at a row. Times the row's curvature, that is its leverage."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._linalg.matrices import row_dots
from .._typing import Array

_VALUES_AT_ONCE = 2**18
_PANEL = 48


def score_variances(block: Block, whitener: Array) -> Array:
    """Return ``x @ inv(H) @ x`` for each row, where ``inv(H) = W @ W.T``."""
    size = max(_VALUES_AT_ONCE // max(whitener.shape[1], 1), 256)
    variances = np.zeros(len(block))
    for depth, panel in _panels(whitener, block):
        for start in range(0, len(block), size):
            part = slice(start, start + size)
            X = block.X if len(block) <= size else block.X[part]
            white = (X if depth == X.shape[1] else X[:, :depth]) @ panel[1 : depth + 1]
            white += panel[0]
            variances[part] += row_dots(white, white)
    return variances


def _panels(whitener: Array, block: Block) -> Iterator[tuple[int, Array]]:
    """Yield some columns of a whitener, with the number of slopes that they involve.

    A Cholesky factor's is triangular, so this saves nearly half of a dense product.
    """
    if sparse.issparse(block.X) or min(len(block), whitener.shape[1]) < 2 * _PANEL:
        yield len(whitener) - 1, whitener
        return
    for panel in np.array_split(whitener, min(whitener.shape[1] // _PANEL, 6), axis=1):
        yield int(np.flatnonzero(panel.any(axis=1)).max(initial=0)), panel
