"""The rows from which leverages and profiles are computed: all, or a weighted few.

Those two only correct quantities that every row has gone into, by a few per cent on
large data, so there a sample in proportion to influence gives them to a small part of
that. It keeps for certain each row that matters by itself.
"""

from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block, join
from .._data.rows import Rows
from .._typing import Array

# Up to this many values, every row is kept, so their order changes nothing.
_ALL_VALUES = 2**20
# The sample's Hessian is then right to about a per cent.
_FEWEST_ROWS, _ROWS_PER_TERM = 6000, 150
# A row's variance is only needed to within a factor of about two.
_SKETCH_WIDTH = 8
# About the most standard errors by which an interval's end moves a score.
_FURTHEST = 4.0


@dataclass(frozen=True)
class Subsample:
    """Some rows, and how many rows each of them stands for."""

    block: Block
    expansion: Array

    @classmethod
    def of(cls, pieces: list["Subsample"]) -> "Subsample":
        block = join([piece.block for piece in pieces])
        return cls(block, np.concatenate([piece.expansion for piece in pieces]))

    @property
    def weights(self) -> Array:
        return self.block.weights * self.expansion

    @property
    def is_whole(self) -> bool:
        return bool((self.expansion == 1).all())


@dataclass(frozen=True)
class Sampler:
    """Keeps a row with the chance ``rate`` times its influence, or else all rows."""

    sketch: Array | None
    rate: float
    spare: float

    @classmethod
    def of(cls, rows: Rows, whitener: Array) -> "Sampler":
        width = whitener.shape[1]
        size = max(_FEWEST_ROWS, _ROWS_PER_TERM * width)
        if rows.n_rows <= max(size, _ALL_VALUES // rows.n_columns):
            return cls(None, np.inf, 1.0)
        if width > _SKETCH_WIDTH:
            # Signs keep the length of a row that lies along an axis, as a level's do.
            mixing = np.random.default_rng(0).choice([-1, 1], (width, _SKETCH_WIDTH))
            whitener = whitener @ mixing / np.sqrt(_SKETCH_WIDTH)
        # Leverages sum to the number of terms, and so do squared influences.
        return cls(whitener, size / width, size / rows.n_rows)

    def draw(
        self,
        block: Block,
        scores: Array,
        information: Array,
        least: Array | float = 0.0,
    ) -> Subsample:
        """Sample a block, given each row's information and any ``least`` chance."""
        if self.sketch is None:
            block = block.take(block.weights > 0) if block.absent.size else block
            return Subsample(block, np.ones(len(block)))
        variances = block.variances(self.sketch)
        chances = np.fmax(self.rate * information * variances, least)
        # A far row may have no curvature at the fit, and much at an interval's end.
        if len(far := np.flatnonzero(variances > (2 / _FURTHEST) ** 2)):
            nearest = _FURTHEST * np.sqrt(variances[far]) - abs(scores[far])
            more = np.exp(np.minimum(nearest, 0)) * variances[far]
            more *= self.rate * block.weights[far]
            room = self.spare * len(block) + _ROWS_PER_TERM
            chances[far] += more * (room / max(np.minimum(more, 1).sum(), room))
        # Systematic sampling: a row is drawn where the running total passes a half.
        totals = np.cumsum(np.minimum(chances, 1, out=chances))
        index = totals.searchsorted(np.arange(0.5, totals[-1:].sum()))
        return Subsample(block.take(index), 1 / chances[index])
