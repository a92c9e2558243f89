"""A few coordinates for each refit, however many columns there are.

Every step of a quasi-Newton iteration that starts from the identity is a combination of
the gradients that it has met. So it can run in an orthonormal basis of those, and only
a step on its way to a pass need be written out in full.
"""

import numpy as np

from ..._typing import Array

# On fewer columns, whole vectors stay in the cache and cost less than a loop.
SPANNED_WIDTH = 4096
_FIRST_ROOM = 14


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
    """A basis for each refit, which each of at most ``size`` vectors may extend."""

    def __init__(self, count: int, width: int, size: int, dtype: type) -> None:
        self.width, self.size, self.dtype = width, size, dtype
        self.bases: list[Array] = [
            np.empty((_FIRST_ROOM, width), dtype) for _ in range(count)
        ]
        self.used = np.zeros(count, dtype=int)

    def lower(self, vectors: Array) -> Array:
        coordinates = np.zeros((len(vectors), self.size))
        for i, vector in enumerate(vectors):
            if self.used[i] == len(self.bases[i]):
                self.bases[i] = np.vstack([self.bases[i], np.empty_like(self.bases[i])])
            basis = self.bases[i][: self.used[i] + 1]
            basis[-1] = vector
            self.used[i] += _orthogonalize(basis, coordinates[i, : len(basis)])
        return coordinates

    def lift(self, coordinates: Array, index: Array | None = None) -> Array:
        index = np.arange(len(coordinates)) if index is None else index
        vectors: Array = np.empty((len(index), self.width), self.dtype)
        for i, vector in zip(index, vectors, strict=True):
            shares: Array = coordinates[i, : self.used[i]].astype(self.dtype)
            shares.dot(self.bases[i][: len(shares)], out=vector)
        return vectors

    def keep(self, index: Array) -> None:
        self.bases, self.used = [self.bases[i] for i in index], self.used[index]


def _orthogonalize(basis: Array, shares: Array) -> bool:
    """Make a unit of what is new in the last row, and find that row's ``shares``.

    Says whether anything but rounding was new.
    """
    known, new, precision = basis[:-1], basis[-1], np.finfo(basis.dtype)
    # If most has cancelled, the rest needs a second pass (Daniel et al., 1976).
    for _ in range(2):
        part = known.dot(new)
        shares[:-1] += part
        new -= part.dot(known)
        length = np.sqrt(new.dot(new))
        if not length < np.linalg.norm(part):
            break
    underflow = np.sqrt(precision.tiny / precision.eps)
    if length <= precision.eps * np.linalg.norm(shares) + underflow:
        return False
    # A vector that has overflowed leaves coordinates that are not finite.
    shares[-1] = length
    if is_finite := bool(length < np.inf):
        new /= length
    return is_finite


def spans_for(count: int, width: int, n_vectors: int, dtype: type) -> Whole:
    """Return the coordinates in which to iterate on at most ``n_vectors`` a refit."""
    if width < max(SPANNED_WIDTH, 4 * n_vectors):
        return Whole()
    return Spans(count, width, n_vectors, dtype)
