"""What a fit needs to know of the data before it starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import logsumexp

from .._linalg.factor import MAX_MATRIX_WIDTH
from .._linalg.precision import EPS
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
from .coordinates import RAW, Coordinates
from .copies import Copies, count_event_clusters, find_copies, unit_weights
from .flags import flagged_sentinels, snapped
from .rows import LocalRows, Rows
from .units import Units, fences, measure_units, spaced_rows

# The sizes of the pilot and of the subsample, on which no estimate depends.
_PILOT_ROWS = 256
_PILOT_VALUES = 2**18
_SAMPLE_VALUES = 2**23
_SAMPLE_SHARE = 16
_GLANCE_ROWS = 32


@dataclass(frozen=True)
class Dataset:
    """Training rows with their class totals and a first look at their columns.

    ``pilot`` is a few hundred rows, and ``spread`` their typical distance from the
    median (infinite where unknown). Neither moves an optimum: they choose
    coordinates, supply starts, and rule things out early.

    ``offset`` is the coordinate whose slope is held at 1. ``frequency`` says that
    weights count repeated rows. ``precision`` is the rounding of the stored values.
    Columns that are ``in_units`` have been scaled for a prior already. Of redundant
    ones that are ``in_order``, the last always gives way.
    """

    rows: Rows
    counts: Array
    totals: Array
    pilot: Block
    spread: Array
    offset: int | None = None
    frequency: bool = True
    precision: float = EPS
    in_units: bool = False
    in_order: bool = False
    _before_mixing: "Dataset | None" = None
    _measured: Rows | None = None

    @cached_property
    def held(self) -> Array:
        """The parameters with an offset's slope at 1, and zero elsewhere."""
        theta = np.zeros(self.rows.n_columns + 1)
        if self.offset is not None:
            theta[self.offset] = 1
        return theta

    @cached_property
    def candidates(self) -> Array:
        """The coordinates that a fit may move."""
        return np.flatnonzero(self.held == 0)

    @cached_property
    def null_intercept(self) -> float:
        """With no slopes, it makes the majority's odds sum to the events' weight."""
        if self.offset is None:
            return np.log(self.totals[1] / self.totals[0])
        odds = self.rows.reduce(partial(_log_majority_odds, self.held), np.logaddexp)
        return np.log(self.totals[1]) - odds

    def mixed(self, columns: Array, combinations: Array) -> "Dataset":
        """Replace some coordinates by combinations of all the present ones."""
        coordinates = self.rows.coordinates.mixed(columns, combinations)
        return replace(self.read_in(coordinates), _before_mixing=self.unmixed)

    @property
    def unmixed(self) -> "Dataset":
        """The same data, with each coordinate one raw column."""
        coordinates = self.rows.coordinates
        if coordinates.mixing is None:
            return self
        return self._before_mixing or self.read_in(Coordinates(coordinates.shift))

    def imputed(self, free: Array) -> "Dataset":
        """Return unmixed data with medians in place of the sentinels that flags mark.

        These are the coordinates of a prior that measures columns in their units.
        """
        if self.in_units or self.rows.n_columns > MAX_MATRIX_WIDTH:
            return self
        if self.two_valued.all() or not self.two_valued.any():
            return self
        *found, held = flagged_sentinels(self.rows, self.columns, free, self._per_row)
        if not len(found[0]):
            return self
        data = self.mixed(*found)
        exact = data.rows.with_columns(partial(snapped, held), data.rows.n_columns)
        return replace(data, _measured=exact)

    @cached_property
    def for_prior(self) -> "Dataset":
        """``imputed``, for a fit with an intercept."""
        return self.imputed(self.candidates)

    def read_in(self, coordinates: Coordinates) -> "Dataset":
        """Return the same data in other coordinates."""
        rows, pilot = self.rows.read_in(coordinates), self.pilot.opened(coordinates)
        return replace(
            self, rows=rows, pilot=pilot, spread=locate(pilot.X)[1], _measured=None
        )

    def restricted(self, keep: Callable[[Block], Array]) -> "Dataset":
        """Return the rows for which ``keep`` is true."""
        rows = self.rows.reweighted(keep)
        counts, totals = rows.reduce(class_totals)
        pilot = self.pilot.take(np.flatnonzero(keep(self.pilot)))
        return replace(
            self,
            rows=rows,
            counts=counts,
            totals=totals,
            pilot=pilot,
            _before_mixing=None,
            _measured=None,
        )

    @cached_property
    def copies(self) -> Copies | None:
        """The rows that are identical to others, or that stand for several."""
        return find_copies(self.rows, self.totals, self.frequency)

    def for_leaving_out(self, rows: Rows) -> Rows:
        """Mark some of the rows, in any coordinates, with the weights that leave."""
        copies = self.unmixed.copies
        return rows if copies is None else rows.left_out_by(copies.leaving)

    @cached_property
    def unit_weights(self) -> Array:
        """What leave-one-out counts as one row of the majority, and as one event."""
        if self.unmixed.copies is None:
            return self.totals / self.counts
        return unit_weights(self.for_leaving_out(self.rows))

    @cached_property
    def event_cluster_weight(self) -> float:
        """The mean weight of events that may leave at once, from the events alone."""
        return float(self.totals[1] / count_event_clusters(self.rows))

    @cached_property
    def event_sum(self) -> Array:
        """The weighted sum of ``[1, x]`` over the events."""
        return self.rows.reduce(sum_events)

    @property
    def event_mean(self) -> Array:
        return self.event_sum[1:] / (self.event_sum[0] or 1.0)

    @property
    def _per_row(self) -> float:
        return self.pilot.raw.size / max(len(self.pilot), 1)

    @cached_property
    def units(self) -> Units:
        """The units in which a prior measures each coordinate."""
        if self.in_units:
            return Units(*np.ones((2, self.rows.n_columns)))
        return measure_units(self._measured or self.rows, *self._fences)

    @cached_property
    def _fences(self) -> Array:
        return fences(spaced_rows(self._measured or self.rows, self._per_row))

    @property
    def medians(self) -> Array:
        """Those of the raw columns, apart from any sentinels that flags mark."""
        shift = self.rows.coordinates.shift
        return self.for_prior._fences[0] + (0 if shift is None else shift)

    @cached_property
    def sample(self) -> Rows | None:
        """A reweighted subsample, or None where the data are too small to need one."""
        width = self.rows.n_columns
        stored = self._per_row + 1
        size = min(self.rows.n_rows // _SAMPLE_SHARE, int(_SAMPLE_VALUES / stored))
        if size < max(1000, 20 * width) or not self.counts.all():
            return None
        block = _thin(self.rows, self.counts, size, size // 2)
        mass = class_totals(block)[1]
        weight = block.weights * (self.totals / mass)[block.is_event.view(np.int8)]
        return LocalRows.of(block.reweighted(weight), self.rows.threads)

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
        low, high, several = self.rows.reduce(describe_columns, merge_descriptions)
        return Columns(low, high, ~several)


def class_totals(block: Block) -> tuple[Array, Array]:
    """Return the number of rows and the weight of the majority and of the events."""
    events, weights = block.present(True), block.weights
    counts = np.array([len(block) - len(block.absent) - len(events), len(events)])
    return counts, np.array([weights @ ~block.is_event, weights[events].sum()])


def sum_events(block: Block) -> Array:
    """Return the weighted sum of ``[1, x]`` over a block's events."""
    events = block.take(block.events)
    return events.moments(events.weights)


def class_grams(block: Block) -> Array:
    """Return the weighted Gram matrices of the majority and of the events."""
    events = block.take(block.events)
    return np.stack(
        [block.gram(block.weights * ~block.is_event), events.gram(events.weight)]
    )


def _log_majority_odds(theta: Array, block: Block) -> float:
    index = block.present(False)
    scores = block.scores(theta)[index] + np.log(block.weights[index])
    return logsumexp(scores) if len(index) else -np.inf


def describe(
    rows: Rows,
    counts: Array,
    totals: Array,
    *,
    center: bool = True,
    offset: int | None = None,
    frequency: bool = True,
    in_units: bool = False,
) -> Dataset:
    """Look at data whose classes have ``counts`` rows and ``totals`` of weight.

    With ``center``, columns that lie far from zero are shifted by their median.
    """
    size = max(16, min(_PILOT_ROWS, _PILOT_VALUES // rows.n_columns))
    pilot = _thin(rows, counts, size, size // 8)
    shift, spread = locate(pilot.X)
    coordinates = Coordinates(shift) if center and shift is not None else RAW
    stored = pilot.raw.dtype
    precision = max(float(np.finfo(stored).eps), EPS) if stored.kind == "f" else EPS
    rows, pilot = rows.read_in(coordinates), pilot.opened(coordinates)
    return Dataset(
        rows, counts, totals, pilot, spread, offset, frequency, precision, in_units
    )


def _thin(rows: Rows, counts: Array, n_majority: int, n_events: int) -> Block:
    """Gather evenly spaced rows of each class."""
    strides = np.maximum(-(-counts // [n_majority, n_events]), 1)

    def choose(block: Block) -> Array:
        majority = block.present(False)[:: strides[0]]
        return np.concatenate([majority, block.present(True)[:: strides[1]]])

    return rows.gather(choose)
