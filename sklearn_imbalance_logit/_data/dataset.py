"""What a fit needs to know of the data before it starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._typing import Array
from .blocks import Block
from .columns import (
    Columns,
    column_bounds,
    describe_columns,
    has_inner_value,
    locate,
    merge_descriptions,
)
from .rows import LocalRows, Rows

_PILOT_ROWS = 256
_PILOT_VALUES = 2**18
_SAMPLE_VALUES = 2**23
_SAMPLE_SHARE = 16
_GLANCE_ROWS = 32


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
        several = has_inner_value(some, *column_bounds(some))
        return ~several if several.all() else self.columns.two_valued

    @cached_property
    def columns(self) -> Columns:
        """Statistics that take a slow pass, which clean data never needs."""
        low, high, several, first, second = self.rows.reduce(
            describe_columns, merge_descriptions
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
