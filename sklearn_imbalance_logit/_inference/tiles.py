"""Sums over some rows at many points at once, in the precision of those rows."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._glm.losses import Loss
from .._linalg.matrices import row_dots
from .._typing import Array, Matrix

# A curvature that is within this factor of its value at the optimum has not changed.
_UNCHANGED = 1.5
# The most loss that all the rows which are skipped can have.
_NEGLIGIBLE = 1e-9


class Sheet(NamedTuple):
    """Signed rows with their weights, and their scores and curvatures at the optimum.

    ``absent`` has a column for each curve in which some rows do not count.
    """

    rows: Matrix
    weights: Array
    scores: Array
    resting: Array
    absent: Array

    def take(self, index: Array | slice) -> "Sheet":
        return Sheet(*(column[index] for column in self))


class Tile:
    """A sheet that stays in the cache. Factors have a row for each point.

    If its rows are ``paired``, all the points' Gram matrices are one product.
    """

    def __init__(self, sheet: Sheet, precision: type, paired: bool) -> None:
        self.rows: Matrix = sheet.rows.astype(precision, copy=False)
        self.weights: Array = sheet.weights.astype(precision, copy=False)
        self.scores: Array = sheet.scores.astype(precision, copy=False)
        self.resting: Array = sheet.resting.astype(precision, copy=False)
        self.columns, self.paired = self.rows.T, paired
        self.absent = sheet.absent.T.copy() if sheet.absent.any() else None
        self._saturated = None
        if 2 * np.count_nonzero(sheet.resting) < len(sheet.resting):
            # Most separated rows score under this, and so need no exponential.
            self._saturated = np.log(_NEGLIGIBLE / sheet.weights.sum())
        # A sum of losses is far larger than the difference that is wanted of it.
        self.exact_weights = sheet.weights

    def changes(self, points: Array) -> Array:
        if isinstance(self.rows, np.ndarray):
            return points.astype(self.rows.dtype, copy=False) @ self.columns
        # SciPy would transpose the sparse rows on each call.
        return (self.rows @ points.T).T

    def derivatives(
        self, loss: Loss, curves: Array, points: Array
    ) -> tuple[Array, Array, Array]:
        """Return each row's loss and two derivatives, at a point of each curve."""
        scores = self.changes(points)
        scores += self.scores
        if self.absent is not None:
            np.copyto(scores, -np.inf, where=self.absent[curves])
        if self._saturated is None:
            return loss.cumulant(scores)
        flat, wholes = scores.ravel(), np.zeros((3, scores.size))
        some = (~(flat < self._saturated)).nonzero()[0]
        for whole, part in zip(wholes, loss.cumulant(flat[some]), strict=True):
            whole[some] = part
        value, slope, curvature = wholes.reshape(3, *scores.shape)
        return value, slope, curvature

    def moments(self, factors: Array) -> Array:
        factors = factors * self.weights
        if isinstance(self.rows, np.ndarray):
            return factors @ self.rows
        return (self.columns @ factors.T).T

    @cached_property
    def pairs(self) -> Array:
        """The product of each pair of columns, in the order of ``_triangle``."""
        columns, end = np.ascontiguousarray(self.columns), 0
        pairs = np.empty(
            (len(_triangle(len(columns))[0]), len(self.rows)), columns.dtype
        )
        for first, column in enumerate(columns):
            part = slice(end, end := end + len(columns) - first)
            np.multiply(column, columns[first:], out=pairs[part])
        return pairs

    def grams(self, factors: Array) -> Array:
        factors = factors * self.weights
        if self.paired:
            return (factors @ self.pairs.T).take(_triangle(self.rows.shape[1])[2], 1)
        return np.array([self._gram(each) for each in factors])

    def rough_grams(self, curvatures: Array) -> Array:
        """Return ``grams`` as if only some rows' curvatures had changed.

        In any direction, they are out by at most the factor ``_UNCHANGED``.
        """
        if self.paired:
            return self.grams(curvatures)
        changes = curvatures - self.resting
        least = (_UNCHANGED - 1) * np.minimum(curvatures, self.resting)
        changes *= self.weights * (np.abs(changes) > least)
        grams = np.empty((len(changes), *self._resting_gram.shape), changes.dtype)
        for gram, whole, change in zip(grams, curvatures, changes, strict=True):
            some = change.nonzero()[0]
            if 3 * len(some) > len(change) or not isinstance(self.rows, np.ndarray):
                gram[:] = self._gram(whole * self.weights)
            else:
                rows = self.rows.take(some, axis=0)
                np.add((rows.T * change[some]) @ rows, self._resting_gram, out=gram)
        return grams

    @cached_property
    def _resting_gram(self) -> Array:
        return self._gram(self.resting * self.weights)

    def _gram(self, factors: Array) -> Array:
        if not isinstance(self.rows, np.ndarray):
            return Block(self.rows).gram(factors)[1:, 1:]
        some = factors.nonzero()[0]
        scaled = self.rows.take(some, axis=0)
        scaled *= np.sqrt(factors[some, None])
        return scaled.T @ scaled

    def forms(self, matrices: Array) -> Array:
        """Return ``x @ matrix @ x`` for each symmetric matrix and row."""
        if self.paired:
            first, second, _ = _triangle(self.rows.shape[1])
            return (matrices[:, first, second] * (1 + (first < second))) @ self.pairs
        return np.array([row_dots(self.rows, self.rows @ each) for each in matrices])


@lru_cache(maxsize=4)
def _triangle(width: int) -> tuple[Array, Array, Array]:
    """Return an upper triangle's rows and columns, and each entry's place in it."""
    first, second = np.triu_indices(width)
    places = np.empty((width, width), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places
