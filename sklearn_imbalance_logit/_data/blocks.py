"""A block of rows, and the few sums over it that every fit is made of.

Throughout, a parameter vector ``theta`` holds the intercept and then the slopes, and
acts on a row as ``[1, x]``, with ``x`` read in the block's coordinates.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from .._linalg.matrices import gram, product_slices, scale_rows, stack
from .._linalg.precision import TINY
from .._typing import Array, Matrix
from .coordinates import RAW, Coordinates

_NO_ROWS = np.empty(0, dtype=np.intp)


class Block:
    """Rows with any of labels, weights and groups. Rows of weight zero are absent.

    ``events`` and ``absent`` hold positions. Without labels, no row is an event.
    ``leaving`` is the weight that leave-one-out takes away with each row, if that is
    not the row's own.
    """

    __slots__ = (
        "_T",
        "_X",
        "_design",
        "absent",
        "coordinates",
        "events",
        "groups",
        "leaving",
        "raw",
        "weight",
    )

    def __init__(
        self,
        raw: Matrix,
        is_event: Array | None = None,
        weight: Array | None = None,
        groups: Array | None = None,
        coordinates: Coordinates = RAW,
        leaving: Array | None = None,
    ) -> None:
        self.raw = raw
        self.weight = weight
        self.groups = groups
        self.leaving = leaving
        self.coordinates = coordinates
        self.events = _NO_ROWS if is_event is None else is_event.nonzero()[0]
        self.absent = _NO_ROWS if weight is None else (weight == 0).nonzero()[0]
        self._X: Matrix = None
        self._T: Matrix = None
        self._design: Array | None = None

    def __len__(self) -> int:
        return self.raw.shape[0]

    def opened(self, coordinates: Coordinates, keep: bool = False) -> "Block":
        """Return a twin in some coordinates, so that a float64 copy is short-lived.

        One to ``keep`` is laid out by columns, after the intercept's. That makes every
        later sum one product, and a small fit a tenth faster.
        """
        twin = Block.__new__(Block)
        twin.raw, twin.weight, twin.groups = self.raw, self.weight, self.groups
        twin.events, twin.absent, twin.leaving = self.events, self.absent, self.leaving
        twin.coordinates, twin._T = coordinates, None
        same = coordinates is self.coordinates
        twin._X, twin._design = (self._X, self._design) if same else (None, None)
        if keep and twin._design is None and not sparse.issparse(twin.X):
            design = np.empty((len(twin), twin.X.shape[1] + 1), order="F")
            design[:, 0], design[:, 1:] = 1, twin.X
            twin._X, twin._design = design[:, 1:], design
        return twin

    def closed(self) -> "Block":
        """Return a twin that holds no float64 copy."""
        twin = self.opened(self.coordinates)
        twin._X = twin._design = None
        return twin

    def reweighted(self, weight: Array) -> "Block":
        """Return the same rows with other weights."""
        twin = self.opened(self.coordinates)
        twin.weight, twin.absent = weight, (weight == 0).nonzero()[0]
        return twin

    def left_out_by(self, leaving: Array) -> "Block":
        """Return the same rows with the weights that leave with them."""
        twin = self.opened(self.coordinates)
        twin.leaving = leaving
        return twin

    def with_columns(self, X: Matrix) -> "Block":
        """Return the same rows with other columns."""
        return Block(X, self.is_event, self.weight, self.groups, RAW, self.leaving)

    @property
    def X(self) -> Matrix:
        """The rows in the block's coordinates, in float64."""
        if self._X is None:
            self._X = self.coordinates.apply(self.raw)
        return self._X

    @property
    def is_event(self) -> Array:
        marks = np.zeros(len(self), dtype=bool)
        marks[self.events] = True
        return marks

    @property
    def weights(self) -> Array:
        """The weights, spelled out even when they are all 1."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def left_weights(self) -> Array:
        """The weight that leaves with each row, which is zero if it is absent."""
        if self.leaving is None:
            return self.weights
        return self.leaving * (self.weights > 0)

    @property
    def turns(self) -> Array:
        """How many times each row is left out, which for one of many copies is few."""
        return self.weights / np.maximum(self.left_weights, TINY)

    def weigh(self, values: Array) -> Array:
        """Multiply one value a row by the row's weight, in place."""
        if self.weight is not None:
            values *= self.weight
        return values

    def present(self, event: bool) -> Array:
        """Return the positions of one class's rows of positive weight."""
        index = self.events if event else (~self.is_event).nonzero()[0]
        return index[self.weights[index] > 0] if self.absent.size else index

    def take(self, index: Array | slice) -> "Block":
        """Return some of the rows."""
        weight = None if self.weight is None else self.weight[index]
        groups = None if self.groups is None else self.groups[index]
        leaving = None if self.leaving is None else self.leaving[index]
        rows = self.raw[index], self.is_event[index], weight, groups
        return Block(*rows, self.coordinates, leaving)

    def pieces(self, width: int) -> Iterator["Block"]:
        """Yield unlabelled pieces, whose products with ``width`` columns stay small."""
        parts = product_slices(len(self), width)
        if len(parts) == 1:
            yield self
            return
        for part in parts:
            yield Block(
                self.X[part], weight=None if self.weight is None else self.weight[part]
            )

    def scores(self, theta: Array) -> Array:
        """Return ``[1, x] @ theta`` for every row. ``theta`` may have columns."""
        if self._design is not None:
            return self._design.dot(theta)
        scores = self.X @ theta[1:]
        scores += theta[0]
        return scores

    def transposed_scores(self, thetas: Array) -> Array:
        """Return ``scores(thetas).T``, since NumPy is quick along a long last axis."""
        if self._design is not None:
            return thetas.T.dot(self._design.T)
        scores = thetas[1:].T @ self.X.T
        scores += thetas[0][:, None]
        return scores

    def variances(self, whitener: Array) -> Array:
        """Return each ``x @ W @ W.T @ x``. Times a curvature, that is a leverage."""
        whitened = (
            p.transposed_scores(whitener) for p in self.pieces(whitener.shape[1])
        )
        return np.concatenate([np.einsum("ij,ij->j", each, each) for each in whitened])

    def moments(self, factor: Array) -> Array:
        """Return the sum of ``factor * [1, x]``. ``factor`` may have columns."""
        if self._design is not None:
            return self._design.T.dot(factor)
        moments = np.empty((self.X.shape[1] + 1, *factor.shape[1:]))
        moments[0] = factor.sum(axis=0)
        if self._T is None:
            # Transposing a small sparse array takes longer than the product.
            self._T = self.X.T
        moments[1:] = self._T.dot(factor)
        return moments

    def gram(self, factor: Array | None) -> Array:
        """Return the sum of ``factor * outer([1, x], [1, x])``, for factors >= 0."""
        root = np.ones(len(self)) if factor is None else np.sqrt(factor)
        if self._design is not None:
            columns: Array = self._design.T * root
            return columns.dot(columns.T)
        scaled = self.X if factor is None else scale_rows(self.X, root)
        sums = np.empty((scaled.shape[1] + 1,) * 2)
        sums[1:, 1:] = gram(scaled)
        sums[0] = sums[:, 0] = Block(scaled).moments(root)
        sums[0, 0] = root.dot(root)
        return sums


def join(blocks: list[Block]) -> Block:
    """Make one block of several."""
    if len(blocks) == 1:
        return blocks[0]
    weighted = any(block.weight is not None for block in blocks)
    groups = [block.groups for block in blocks if block.groups is not None]
    leaving = [block.leaving for block in blocks if block.leaving is not None]
    return Block(
        stack([block.raw for block in blocks]),
        np.concatenate([block.is_event for block in blocks]),
        np.concatenate([block.weights for block in blocks]) if weighted else None,
        np.concatenate(groups) if groups else None,
        blocks[0].coordinates,
        np.concatenate(leaving) if leaving else None,
    )
