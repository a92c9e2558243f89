"""Passes over wide sparse rows in single precision, which halves their traffic.

Only changes from the base fit are summed, so the digits of the fit itself cost nothing.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..._data.blocks import Block
from ..._linalg.matrices import row_dots, row_norms, with_ones
from ..._linalg.precision import TINY
from ..._typing import Array, Matrix
from .whiteners import BlockWhitener

# Times the odds of such a score, an exponential overflows only where a row is certain.
_LARGEST_SCORE = 40


@dataclass(frozen=True)
class RoundedPass:
    """The rows ``[1, x]``, with their weights and their odds against at the base fit.

    The ``far`` rows' scores have an ``excess`` that those odds leave out. ``ridge`` is
    each coordinate's precision. ``rounding`` is the error to allow for in the whitened
    gradient, after a step of length 1 or less.
    """

    dtype: ClassVar[type] = np.float32

    rows: Matrix
    weights: Array
    odds: Array
    far: Array
    excess: Array
    ridge: Array
    whitener: BlockWhitener
    rounding: float = 0.0

    @classmethod
    def of(
        cls, block: Block, theta: Array, ridge: Array, whitener: BlockWhitener
    ) -> "RoundedPass":
        scores, single = block.scores(theta)[:, None], cls.dtype
        near = scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        far = np.flatnonzero(scores != near)
        return cls(
            with_ones(block.X).astype(single),
            block.weights.astype(single)[:, None],
            np.exp(-near).astype(single),
            far,
            (scores - near)[far],
            ridge.astype(single),
            replace(whitener, scale=whitener.scale.astype(single)),
        )

    def change(self, step: Array) -> Array:
        """Return the change in the whitened gradient after each step."""
        moves = self.whitener.unwhiten(step.astype(self.dtype, copy=False))
        tile = self.rows @ np.negative(moves.T, order="C")
        tile[self.far] -= self.excess
        np.exp(tile, out=tile)
        tile *= self.odds
        tile += 1
        np.divide(self.weights, tile, out=tile)
        tile -= self.weights / (1 + self.odds)
        moves *= self.ridge
        moves += (self.rows.T @ tile).T
        return self.whitener.whiten(moves)

    def probes(self) -> Array:
        """Return the steps of length 1 that should show the most rounding.

        They move the intercept, whose sum is the longest; the heavy column that is most
        nearly redundant; and a training row.
        """
        heavy, matrix = self.whitener.heavy, self.whitener.matrix
        squares = self.rows[:, heavy].astype(np.float64).power(2).sum(axis=0)
        rows = np.zeros((3, len(self.ridge)))
        rows[0, 0] = rows[1, heavy[np.argmax(squares * row_dots(matrix, matrix))]] = 1
        rows[2] = self.rows[:1].toarray()
        white = self.whitener.whiten(rows)
        return white / (row_norms(white)[:, None] + TINY)

    def truncation(self, step: Array, length: Array) -> Array:
        """Estimate the norm of the rounding in the gradient."""
        return self.rounding * np.maximum(length, 1)
