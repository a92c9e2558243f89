"""Which separated rows bear on each diverging term's bound, and whether it has one.

Most recession directions, such as that of a level without events, lower some rows'
losses and raise none. If one of those leaves a term alone, it fits its rows perfectly
whatever value the term is held at, so they have no part in that term's profile.
"""

from dataclasses import dataclass

import numpy as np

from .._glm.cone import UndecidedError, projected
from .._linalg.matrices import dense, row_norms
from .._linalg.rank import CANCELLED, null_components
from .._typing import Array, Matrix


@dataclass(frozen=True)
class Reach:
    """How the signed rows and the terms change along the recession directions.

    Attributes
    ----------
    rays, drift : those changes, a column for each direction.
    ways : +1 or -1 for a direction that raises no loss when taken that way, or else 0.
    moves : marks the rows that each such direction moves.
    """

    rays: Matrix
    drift: Array
    ways: Array
    moves: Matrix

    @classmethod
    def of(cls, rays: Matrix, directions: Array, terms: Array) -> "Reach":
        ways = np.sign((rays < 0).sum(axis=0)) - np.sign((rays > 0).sum(axis=0))
        moves = 1.0 * (rays[:, np.flatnonzero(ways)] != 0)
        return cls(rays, null_components(terms, directions), ways, moves)

    def rows_of(self, terms: Array) -> tuple[Array, Array]:
        """Mark the rows that bear on each term that may have a bound, and those terms.

        A term has none if no row bears on it, or if the directions move it both ways.
        """
        drift = (self.drift[terms] * self.ways)[:, self.ways != 0]
        bears = dense(self.moves @ (drift == 0).T) == 0
        both_ways = (drift > 0).any(axis=1) & (drift < 0).any(axis=1)
        bounded = bears.any(axis=0) & ~both_ways
        return bears.T[bounded], bounded

    def can_return(self, term: int, side: int, bears: Array) -> bool:
        """Say whether a term that runs off to one side can also run to the other."""
        rays = dense(self.rays[np.flatnonzero(bears)])
        units = np.abs(rays).max(axis=0)
        units[units == 0] = 1
        rays, back = rays / units, -side * self.drift[term] / units
        try:
            free = projected(back, -rays / row_norms(rays).clip(CANCELLED)[:, None])
        except UndecidedError:
            return False
        return bool(np.linalg.norm(free) > CANCELLED * np.linalg.norm(back))
