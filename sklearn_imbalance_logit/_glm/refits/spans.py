"""A few coordinates for each refit, however many columns there are.

Every step of a quasi-Newton iteration that starts from the identity is a combination of
the gradients that it has met. So it can run in an orthonormal basis of those, and only
a step on its way to a pass need be written out in full.
"""

import numpy as np

from ..._linalg.precision import TINY
from ..._typing import Array

# On fewer columns, whole vectors stay in the cache and cost less than a loop.
SPANNED_WIDTH = 4096
_FIRST_ROOM = 16


class Whole:
    """Vectors as they are."""

    def lower(self, vectors: Array) -> Array:
        """Return each refit's vector in its own coordinates."""
        return vectors

    def lift(self, coordinates: Array, index: Array | None = None) -> Array:
        """Undo ``lower``, for all the refits or for some."""
        return coordinates if index is None else coordinates[index]

    def keep(self, index: Array) -> None:
        """Drop all but some of the refits."""


class Spans(Whole):
    """A basis for each refit, which each of at most ``size`` vectors extends."""

    def __init__(self, count: int, width: int, size: int) -> None:
        self.width, self.size, self.used = width, size, 0
        self.bases = [np.empty((_FIRST_ROOM, width)) for _ in range(count)]

    def lower(self, vectors: Array) -> Array:
        if self.used == len(self.bases[0]):
            self.bases = [
                np.vstack([each, np.empty(each.shape)]) for each in self.bases
            ]
        coordinates = np.zeros((len(vectors), self.size))
        for basis, vector, found in zip(self.bases, vectors, coordinates, strict=True):
            known, new, shares = (
                basis[: self.used],
                basis[self.used],
                found[: self.used],
            )
            # If most has cancelled, the rest needs a second pass (Daniel et al., 1976).
            for _ in range(2):
                part = known.dot(vector)
                shares += part
                vector = np.subtract(vector, part.dot(known), out=new)
                found[self.used] = length = np.sqrt(new.dot(new))
                if not length < np.linalg.norm(part):
                    break
            if TINY < length < np.inf:
                new /= length
            else:
                new[:] = 0
        self.used += 1
        return coordinates

    def lift(self, coordinates: Array, index: Array | None = None) -> Array:
        index = np.arange(len(coordinates)) if index is None else index
        vectors = np.empty((len(index), self.width))
        for i, vector in zip(index, vectors, strict=True):
            coordinates[i, : self.used].dot(self.bases[i][: self.used], out=vector)
        return vectors

    def keep(self, index: Array) -> None:
        self.bases = [self.bases[i] for i in index]


def spans_for(count: int, width: int, n_vectors: int) -> Whole:
    """Return the coordinates in which to iterate on at most ``n_vectors`` a refit."""
    if width < max(SPANNED_WIDTH, 4 * n_vectors):
        return Whole()
    return Spans(count, width, n_vectors)
