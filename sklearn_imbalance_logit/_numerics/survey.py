"""What a fit needs to know of the data before it starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .blocks import Block, dense, squared
from .rows import LocalRows, Rows
from .types import Array, Matrix

_PILOT_ROWS = 256
_PILOT_VALUES = 2**18
_SAMPLE_VALUES = 2**23
_SAMPLE_SHARE = 16
_JOINED_ROWS = 64
_GLANCE_ROWS = 32
# Sums of squares lose about two digits to a column this many spreads from zero.
_LARGEST_OFFSET = 16.0


@dataclass(frozen=True)
class Columns:
    """Each column's exact statistics. In ``low`` and ``high``, row 1 is the events'."""

    low: Array
    high: Array
    two_valued: Array
    deviation: Array

    @property
    def range(self) -> Array:
        return self.high.max(axis=0) - self.low.min(axis=0)


@dataclass(frozen=True)
class Survey:
    """Training rows with their class totals and a first look at their columns.

    ``pilot`` is a few hundred rows, and ``spread`` their typical distance from the
    median (infinite where unknown). Neither moves an optimum: they choose
    coordinates, supply starts, and rule things out early.
    """

    rows: Rows
    counts: Array
    totals: Array
    pilot: Block
    spread: Array

    def unshifted(self, theta: Array) -> Array:
        """Return the intercept and slopes that act on the raw columns."""
        shift = self.rows.shift
        offset = 0 if shift is None else shift @ theta[1:]
        return np.concatenate([theta[:1] - offset, theta[1:]])

    def restricted(self, keep: Callable[[Block], Array]) -> "Survey":
        """Return the survey of the rows for which ``keep`` is true."""
        rows = self.rows.reweighted(keep)
        counts, totals = rows.reduce(class_totals)
        pilot = self.pilot.take(np.flatnonzero(keep(self.pilot)))
        return Survey(rows, counts, totals, pilot, self.spread)

    @cached_property
    def event_sum(self) -> Array:
        """The weighted sum of ``[1, x]`` over the events."""

        def event_sum(block: Block) -> Array:
            events = block.take(block.events)
            return events.moments(events.weights)

        return self.rows.reduce(event_sum)

    @property
    def event_mean(self) -> Array:
        return self.event_sum[1:] / (self.event_sum[0] or 1.0)

    @cached_property
    def sample(self) -> Rows | None:
        """A reweighted subsample, or None where the data are too small to need one."""
        width = self.rows.n_columns
        stored = self.pilot.raw.size / max(len(self.pilot), 1) + 1
        size = min(self.rows.n_rows // _SAMPLE_SHARE, int(_SAMPLE_VALUES / stored))
        if size < max(1000, 20 * width) or not self.counts.all():
            return None
        block = _thin(self.rows, self.counts, size, size // 2)
        mass = class_totals(block)[1]
        weight = block.weights * (self.totals / mass)[block.is_event.view(np.int8)]
        block = Block(block.raw, block.is_event, weight, block.shift)
        return LocalRows.of(block, self.rows.threads)

    @cached_property
    def grams(self) -> Array:
        """Each class's weighted Gram matrix, from the subsample if there is one."""
        return (self.sample or self.rows).reduce(class_grams)

    @property
    def two_valued(self) -> Array:
        """Mark the columns of at most two values, which a few rows may rule out."""
        some = self.pilot.X[:_GLANCE_ROWS]
        several = _has_inner_value(some, *column_bounds(some))
        return ~several if several.all() else self.columns.two_valued

    @cached_property
    def columns(self) -> Columns:
        """Statistics that take a slow pass, which clean data never needs."""
        low, high, several, first, second = self.rows.reduce(
            _describe_columns, _merge_descriptions
        )
        total = self.totals.sum()
        variance = np.maximum(second / total - (first / total) ** 2, 0)
        return Columns(low, high, ~several, np.sqrt(variance))


def class_totals(block: Block) -> tuple[Array, Array]:
    """Return the number of rows and the weight of the majority and of the events."""
    events, weights = block.present(True), block.weights
    counts = np.array([len(block) - len(block.absent) - len(events), len(events)])
    return counts, np.array([weights @ ~block.is_event, weights[events].sum()])


def class_grams(block: Block) -> Array:
    """Return the weighted Gram matrices of the majority and of the events."""
    events = block.take(block.events)
    return np.stack(
        [block.gram(block.weights * ~block.is_event), events.gram(events.weight)]
    )


def row_lengths(X: Matrix, unit: Array) -> Array:
    """Return the length of each ``[1, x]``, with every column in its own unit."""
    return np.sqrt(1 + squared(X) @ unit**-2.0)


def survey(rows: Rows, counts: Array, totals: Array, *, center: bool = True) -> Survey:
    """Look at data whose classes have ``counts`` rows and ``totals`` of weight.

    With ``center``, columns that lie far from zero are shifted by their median.
    """
    size = max(16, min(_PILOT_ROWS, _PILOT_VALUES // rows.n_columns))
    pilot = _thin(rows, counts, size, size // 8)
    shift, spread = locate(pilot.X)
    shift = shift if center else None
    return Survey(rows.shifted(shift), counts, totals, pilot.opened(shift), spread)


def _thin(rows: Rows, counts: Array, n_majority: int, n_events: int) -> Block:
    """Gather evenly spaced rows of each class."""
    strides = np.maximum(-(-counts // [n_majority, n_events]), 1)

    def choose(block: Block) -> Array:
        return np.concatenate(
            [block.present(False)[:: strides[0]], block.present(True)[:: strides[1]]]
        )

    return rows.gather(choose)


def locate(X: Matrix) -> tuple[Array | None, Array]:
    """Return the shift, if any is needed, and the spread that a few rows suggest."""
    median, spread = np.zeros((2, X.shape[1]))
    used = np.unique(X.indices) if sparse.issparse(X) else slice(None)
    values = np.sort(dense(X[:, used]), axis=0)
    n_rows, width = values.shape
    median[used] = values[n_rows // 2]
    distances = np.sort(np.abs(values - median[used]), axis=0)
    middle = n_rows - 1 - np.count_nonzero(distances, axis=0) // 2
    spread[used] = distances[middle, np.arange(width)]
    far = np.abs(median) > _LARGEST_OFFSET * spread
    spread[spread == 0] = np.inf
    return (np.where(far, median, 0.0) if far.any() else None), spread


def column_bounds(X: Matrix) -> tuple[Array, Array]:
    """Return each column's minimum and maximum: +inf and -inf if there is no row."""
    if not sparse.issparse(X):
        return _down(np.minimum, X, np.inf), _down(np.maximum, X, -np.inf)
    has_zero = np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
    low, high = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return low, high


def _down(operation: np.ufunc, X: Array, initial: float) -> Array:
    """Reduce each column. NumPy is slow on short rows, so they are joined first."""
    whole = len(X) // _JOINED_ROWS * _JOINED_ROWS
    if whole:
        joined = operation.reduce(X[:whole].reshape(-1, _JOINED_ROWS, X.shape[1]))
        X = np.concatenate([joined, X[whole:]])
    return operation.reduce(X, initial=initial)


def _has_inner_value(X: Matrix, low: Array, high: Array) -> Array:
    if not sparse.issparse(X):
        return _down(np.logical_or, (low < X) & (high > X), False)
    inner = (low < 0) & (high > 0)
    inner &= np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
    inner[X.indices[(X.data > low[X.indices]) & (X.data < high[X.indices])]] = True
    return inner


def _describe_columns(block: Block) -> tuple[Array, ...]:
    classes = [block.X[block.present(event)] for event in (False, True)]
    low, high = np.stack([column_bounds(X) for X in classes], axis=1)
    ends = low.min(axis=0), high.max(axis=0)
    several = _has_inner_value(classes[0], *ends) | _has_inner_value(classes[1], *ends)
    weight = block.weights
    return low, high, several, weight @ block.X, weight @ squared(block.X)


def _merge_descriptions(
    left: tuple[Array, ...], right: tuple[Array, ...]
) -> tuple[Array, ...]:
    low, high = np.minimum(left[0], right[0]), np.maximum(left[1], right[1])
    seen = np.concatenate([left[0], left[1], right[0], right[1]])
    inner = _has_inner_value(seen, low.min(axis=0), high.max(axis=0))
    several = left[2] | right[2] | inner
    return low, high, several, left[3] + right[3], left[4] + right[4]
