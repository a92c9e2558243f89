"""A block of rows, and the few sums over it that every fit is made of.

Throughout, a parameter vector ``theta`` holds the intercept and then the slopes, and
acts on a row as ``[1, x - shift]``.
"""

import numpy as np
from scipy import sparse

from .._linalg.matrices import scale_rows, shifted, stack
from .._linalg.sparse_gram import sparse_gram
from .._typing import Array, Matrix

_NO_ROWS = np.empty(0, dtype=np.intp)


class Block:
    """Rows with their labels and weights. Rows of weight zero count as absent."""

    __slots__ = ("_X", "absent", "events", "is_event", "raw", "shift", "weight")

    def __init__(
        self,
        raw: Matrix,
        is_event: Array,
        weight: Array | None = None,
        shift: Array | None = None,
    ) -> None:
        self.raw = raw
        self.is_event = is_event
        self.weight = weight
        self.shift = shift
        self.events = np.flatnonzero(is_event)
        self.absent = _NO_ROWS if weight is None else np.flatnonzero(weight == 0)
        self._X = None

    def __len__(self) -> int:
        return len(self.is_event)

    def opened(self, shift: Array | None) -> "Block":
        """Return a short-lived twin, so that a float64 copy is not kept."""
        twin = Block.__new__(Block)
        twin.raw, twin.is_event, twin.weight = self.raw, self.is_event, self.weight
        twin.events, twin.absent = self.events, self.absent
        twin.shift, twin._X = shift, None
        return twin

    @property
    def X(self) -> Matrix:
        """The shifted rows, in float64."""
        if self._X is None:
            self._X = shifted(self.raw, self.shift)
        return self._X

    @property
    def weights(self) -> Array:
        """The weights, spelled out even when they are all 1."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def weigh(self, values: Array) -> Array:
        """Multiply one value a row by the row's weight, in place."""
        if self.weight is not None:
            values *= self.weight
        return values

    def present(self, event: bool) -> Array:
        """Return the positions of one class's rows of positive weight."""
        index = self.events if event else np.flatnonzero(~self.is_event)
        return index[self.weights[index] > 0] if self.absent.size else index

    def take(self, index: Array) -> "Block":
        """Return some of the rows."""
        weight = None if self.weight is None else self.weight[index]
        return Block(self.raw[index], self.is_event[index], weight, self.shift)

    def scores(self, theta: Array) -> Array:
        """Return ``[1, x] @ theta`` for every row."""
        scores = self.X @ theta[1:]
        scores += theta[0]
        return scores

    def moments(self, factor: Array) -> Array:
        """Return the sum of ``factor * [1, x]``."""
        return np.concatenate([[factor.sum()], factor @ self.X])

    def gram(self, factor: Array | None) -> Array:
        """Return the sum of ``factor * outer([1, x], [1, x])``, for factors >= 0."""
        root = np.ones(len(self)) if factor is None else np.sqrt(factor)
        scaled = self.X if factor is None else scale_rows(self.X, root)
        gram = np.empty((scaled.shape[1] + 1,) * 2)
        gram[1:, 1:] = (
            sparse_gram(scaled) if sparse.issparse(scaled) else scaled.T @ scaled
        )
        gram[0, 0] = root @ root
        gram[0, 1:] = gram[1:, 0] = root @ scaled
        return gram


def join(blocks: list[Block]) -> Block:
    """Make one block of several."""
    if len(blocks) == 1:
        return blocks[0]
    weighted = any(block.weight is not None for block in blocks)
    return Block(
        stack([block.raw for block in blocks]),
        np.concatenate([block.is_event for block in blocks]),
        np.concatenate([block.weights for block in blocks]) if weighted else None,
        blocks[0].shift,
    )
