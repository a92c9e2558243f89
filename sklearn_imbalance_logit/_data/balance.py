"""Sums over rows that are scaled to one length, so that no outlier rules them."""

from functools import reduce

from .._linalg.precision import EPS, THIRD_PRECISION
from .._typing import Array
from .blocks import Block
from .columns import row_lengths
from .rows import Rows, add

# A column is a suspect when the others leave less than this share of its square.
SUSPECT = THIRD_PRECISION / 8
# Under this share of the terms that cancelled, what is left has too few digits to fit.
USABLE = 2**8 * EPS


def balanced_gram(rows: Rows, spread: Array) -> Array:
    """Return their Gram matrix. With an infinite ``spread``, no row is scaled."""
    return rows.reduce(lambda block: block.gram(_balance(spread, block)))


def _balance(spread: Array, block: Block) -> Array:
    factor = row_lengths(block.X, spread) ** -2.0
    factor[block.absent] = 0
    return factor


def residual_sums(spread: Array, null: Array, block: Block) -> tuple[Array, Array]:
    """Return the products of the scores along ``null`` with rows and with scores."""

    def sums(rows: Block) -> tuple[Array, Array]:
        residuals = rows.scores(null)
        weighted = residuals * _balance(spread, rows)[:, None]
        return rows.moments(weighted), residuals.T @ weighted

    return reduce(add, map(sums, block.pieces(null.shape[1])))
