"""Which separated rows bear on each diverging term's bound.

Most recession directions, such as that of a level without events, lower some rows'
losses and raise none. If one of those leaves a term alone, it fits its rows perfectly
whatever value the term is held at, so they have no part in that term's profile.
"""

from dataclasses import dataclass

import numpy as np

from .._linalg.matrices import dense, sparing_product
from .._linalg.rank import CANCELLED, null_components
from .._typing import Array, Matrix


@dataclass(frozen=True)
class Reach:
    """Which rows each such direction ``moves``, and its ``drift`` in each term."""

    moves: Matrix
    drift: Array

    @classmethod
    def of(cls, rows: Matrix, rays: Matrix, directions: Array, terms: Array) -> "Reach":
        """``rays`` is the product of the signed ``rows`` with the ``directions``."""
        rounding = CANCELLED * sparing_product(abs(rows), np.abs(directions))
        rises, falls = rays > rounding, -rays > rounding
        ways = np.sign(falls.sum(axis=0)) - np.sign(rises.sum(axis=0))
        some = np.flatnonzero(ways)
        drift = null_components(terms, directions[:, some] * ways[some])
        return cls(1.0 * (rises + falls)[:, some], drift)

    def rows_of(self, terms: Array) -> tuple[Array, Array]:
        """Mark the rows that bear on each term that may have a bound, and those terms.

        A term has none if no row bears on it, or if the directions move it both ways.
        """
        drift = self.drift[terms]
        bears = dense(self.moves @ (drift == 0).T) == 0
        both_ways = (drift > 0).any(axis=1) & (drift < 0).any(axis=1)
        bounded = bears.any(axis=0) & ~both_ways
        return bears.T[bounded], bounded
