"""The units in which a prior measures each column.

A column's unit is two standard deviations (Gelman, 2008) or, if that is more, the root
mean square distance from its median of the values that differ from it. So a two-valued
column is measured by its range, and a mostly-zero one by the size of its other values,
however few they are. Wild values, such as 999999, count in neither figure: they would
tighten the prior until it flattened the slope.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from .._linalg.matrices import row_dots
from .._linalg.precision import HALF_PRECISION, TINY
from .._typing import Array
from .blocks import Block
from .rows import Rows

# A value is wild past this many median distances: ten deviations of a normal column.
_FENCE = 10 / ndtri(0.75)
# Of larger data, evenly spaced rows place the fences. All the rows then set the units.
_SORTED_VALUES = 2**22
_CACHED_VALUES = 2**16


class Units(NamedTuple):
    """Without the wild values, and with them. A constant column's unit is zero."""

    tame: Array
    plain: Array


def measure_units(rows: Rows, center: Array, fence: Array) -> Units:
    """Measure the columns, given their ``fences``."""
    total, differing, first, second = rows.reduce(partial(_sums, center, fence))
    variance = second / total - (first / total) ** 2
    return Units(
        *np.sqrt(np.maximum(4 * variance, second / np.maximum(differing, TINY)))
    )


def spaced_rows(rows: Rows, per_row: float) -> Block:
    """Gather the rows from which medians are read."""
    stride = int(rows.n_rows * per_row // _SORTED_VALUES) + 1
    return rows.gather(partial(_spaced, stride))


def _spaced(stride: int, block: Block) -> Array:
    return np.flatnonzero(block.weights)[::stride]


def fences(block: Block) -> Array:
    """Return each column's median, and the distance from it past which all is wild."""
    found = np.empty((2, block.raw.shape[1]))
    for columns, values, weights in _by_column(block):
        center = weighted_medians(values, weights)
        distances = np.abs(values - center[:, None])
        distances[distances == 0] = np.inf
        found[:, columns] = center, _FENCE * weighted_medians(distances, weights)
    return found


def weighted_medians(values: Array, weights: Array | None) -> Array:
    """Return the weighted median of each row's finite values, or else infinity."""
    rows = np.arange(len(values))
    if weights is None:
        values = np.sort(values)
        count = np.count_nonzero(values < np.inf, axis=1)
        return (values[rows, (count - 1) // 2] + values[rows, count // 2]) / 2
    weights = weights * (values < np.inf)
    order = np.argsort(values)
    mass = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    # Where the weight splits evenly, rounding must not choose between the two values.
    halves = (
        mass[:, -1:] * (0.5 - HALF_PRECISION),
        mass[:, -1:] * (0.5 + HALF_PRECISION),
    )
    low, high = (values[rows, order[rows, (mass > h).argmax(axis=1)]] for h in halves)
    return np.where(mass[:, -1] > 0, (low + high) / 2, np.inf)


def _sums(center: Array, fence: Array, block: Block) -> Array:
    """Return the ``_moments`` of the tame values beside those of all the values."""
    sums = np.empty((4, 2, len(center)))
    for columns, values, weights in _by_column(block):
        distances = values - center[columns, None]
        weights = np.ones(values.shape[1]) if weights is None else weights
        tame = plain = _moments(distances, weights)
        wild = np.abs(distances) > fence[columns, None]
        if len(some := wild.any(axis=1).nonzero()[0]):
            tame, kept = plain.copy(), weights if weights.ndim == 1 else weights[some]
            tame[:, some] = _moments(distances[some], kept * ~wild[some])
        sums[:, 0, columns], sums[:, 1, columns] = tame, plain
    return sums


def _moments(distances: Array, weights: Array) -> Array:
    """Sum each row's weight, that of its non-zero values, and its first two powers."""
    total = np.broadcast_to(weights.sum(axis=-1), len(distances))
    terms = 1.0 * (distances != 0), distances, distances**2
    if weights.ndim == 1:
        return np.array([total, *(term @ weights for term in terms)])
    return np.array([total, *(row_dots(term, weights) for term in terms)])


def _by_column(block: Block) -> Iterator[tuple[Array | slice, Array, Array | None]]:
    """Yield some columns, with a row of values and one of weights for each.

    A sparse column's zeros become one value. Columns of like length go together,
    padded with values of no weight.
    """
    if not sparse.issparse(block.X):
        size = _CACHED_VALUES // max(len(block), 1) + 8
        for start in range(0, block.X.shape[1], size):
            part = slice(start, start + size)
            yield part, np.ascontiguousarray(block.X[:, part].T), block.weight
        return
    if block.absent.size:
        block = block.take(np.flatnonzero(block.weights))
    X = block.X.tocsc()
    lengths = np.diff(X.indptr)
    stored, weight = np.append(X.data, 0), np.append(block.weights[X.indices], 0)
    total, bits = block.weights.sum(), np.frexp(lengths)[1]
    for bit in np.flatnonzero(np.bincount(bits)):
        columns, slots = np.flatnonzero(bits == bit), np.arange(2**bit)
        filled = slots < lengths[columns, None]
        entries = np.where(filled, X.indptr[columns, None] + slots, -1)
        weights = weight[entries]
        weights[:, -1] = (total - weights.sum(axis=1)) * (lengths[columns] < len(block))
        yield columns, stored[entries], weights
