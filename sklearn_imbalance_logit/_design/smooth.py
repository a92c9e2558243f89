"""Learn a design of smooth terms: a curve or a factor for each variable, and pairs.

A pilot fit of the single variables gives each a prior variance of its own, and shows
which pairs are worth a term.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._data.dataset import class_totals, describe
from .._data.rows import LocalRows
from .._linalg.factor import MAX_MATRIX_WIDTH
from .._linalg.matrices import dense
from .._typing import Array, Map
from .curves import learn_curve
from .design import Design, fill_gaps
from .features import Factor, Feature, Numeric, Tabulated
from .formula import Source
from .learning import Plan, describe_variables, learn_feature
from .pairs import Pilot, choose_pairs
from .table import Table, take_rows

# These were chosen with the constants of the curves. They are a level's prior variance,
# a pair's, and the slopes' worth of evidence that a term's variance is the common one.
_LEVEL_VARIANCE, _PAIR_VARIANCE, _STEADINESS = 0.35, 2.0, 0.5
# The events' share of the weight in a rank rises to a half, and is a quarter at this.
_MANY_EVENTS = 200
_MOST_COMPONENTS, _COARSE_COMPONENTS, _COARSE_LEVELS = 8, 3, 6
# All the curves together have about this many columns at most.
_CURVE_COLUMNS = 1500
# The pilot fit has at most so many rows of each class, values, and levels of a factor.
_PILOT_ROWS, _PILOT_VALUES, _PILOT_LEVELS = np.array([20_000, 5000]), 2**23, 50


@dataclass(frozen=True)
class Labelled:
    """Rows of positive weight. Whole weights are ``frequency``."""

    table: Table
    is_event: Array
    weight: Array | None
    groups: Array | None
    frequency: bool

    def take(self, index: Any) -> "Labelled":
        weight, groups = (
            None if each is None else each[index] for each in (self.weight, self.groups)
        )
        return Labelled(
            take_rows(self.table, index),
            self.is_event[index],
            weight,
            groups,
            self.frequency,
        )


def learn_smooth(plan: Plan, rows: Labelled, threads: Map) -> Design:
    """Learn the terms, and the scale of each."""
    variables = describe_variables(plan, rows.table, rows.weight)
    fill_gaps(variables, rows.table, True)
    counts = rows.weight if rows.frequency else None
    n_events = float(np.bincount(rows.is_event, counts, 2)[1])
    n_numeric = sum(not variable.is_factor for variable in variables)
    most = int(np.clip(_CURVE_COLUMNS // max(n_numeric, 1), 1, _MOST_COMPONENTS))
    ranked = _ranking_weights(rows, n_events)
    features: list[Feature] = []
    for variable in variables:
        name = variable.name
        if name == plan.offset:
            features.append(Numeric(name, True))
        elif variable.is_factor:
            factor = learn_feature(Source(name, True), rows.table, rows.weight)
            assert isinstance(factor, Factor)
            features.append(replace(factor, coding="full", scale=_LEVEL_VARIANCE**0.5))
        else:
            features.append(
                learn_curve(
                    name,
                    np.asarray(rows.table[name]),
                    ranked,
                    rows.weight,
                    n_events,
                    most,
                )
            )
    if not any(each.width for each in features):
        # A constant column of zeros stands in, so that the model is its intercept.
        features[0] = Tabulated(variables[0].name, True, np.zeros((2, 1)), np.empty(0))
    design = Design(
        variables, features, [(i,) for i in range(len(features))], True, False, True
    )
    pilot = replace(design, features=[_with_few_levels(each) for each in features])
    if pilot.width > MAX_MATRIX_WIDTH or not 0 < rows.is_event.sum() < len(
        rows.is_event
    ):
        return design
    return _refined(design, pilot, _thinned(rows, pilot.width), plan, threads)


def _ranking_weights(rows: Labelled, n_events: float) -> Array:
    """Weight the events up, so that curves have their detail where the events are.

    A thin tail that is full of events then has bins of its own. With few events, their
    ranks would only let a curve bend around each of them.
    """
    weight = np.ones(len(rows.is_event)) if rows.weight is None else rows.weight
    share = n_events**2 / (n_events**2 + _MANY_EVENTS**2) / 2
    totals = np.bincount(rows.is_event, weight, 2)
    return weight * (
        (1 - share) / totals.sum() + share * rows.is_event / (totals[1] or 1)
    )


def _commonest(factor: Factor, count: int) -> Array:
    return np.argsort(-factor.shares.round(12), kind="stable")[:count]


def _with_few_levels(feature: Feature) -> Feature:
    if not isinstance(feature, Factor) or feature.width <= _PILOT_LEVELS:
        return feature
    kept = _commonest(feature, _PILOT_LEVELS)
    return replace(
        feature, levels=[feature.levels[i] for i in kept], shares=feature.shares[kept]
    )


def _thinned(rows: Labelled, width: int) -> Labelled:
    """Keep evenly spaced rows of each class, which does not move the slopes."""
    most = _PILOT_ROWS * min(_PILOT_VALUES / (width * _PILOT_ROWS.sum()), 1)
    classes = [np.flatnonzero(rows.is_event == label) for label in (False, True)]
    kept = [
        index[:: int(len(index) // n) + 1]
        for index, n in zip(classes, most, strict=True)
    ]
    return rows.take(np.sort(np.concatenate(kept)))


def _coarse(feature: Feature) -> Tabulated | None:
    """Return the few columns with which a variable enters a pair."""
    if isinstance(feature, Factor):
        kept = _commonest(feature, _COARSE_LEVELS)
        basis = feature.scale * (
            np.eye(len(kept) + 1, len(kept)) - feature.shares[kept]
        )
        return Tabulated(
            feature.text, True, basis, levels=[feature.levels[i] for i in kept]
        )
    if isinstance(feature, Tabulated) and feature.width:
        return replace(feature, basis=feature.basis[:, :_COARSE_COMPONENTS])
    return None


def _refined(
    design: Design, pilot: Design, rows: Labelled, plan: Plan, threads: Map
) -> Design:
    """Fit the pilot, rescale the design's terms, and add pairs."""
    block = Block(
        dense(pilot.matrix(pilot.read(rows.table))),
        rows.is_event,
        rows.weight,
        rows.groups,
    )
    offset = next((t.columns.stop for t in pilot.terms if t.name == plan.offset), None)
    local = LocalRows.of(block, threads)
    data = describe(
        local,
        *local.reduce(class_totals),
        center=False,
        offset=offset,
        frequency=rows.frequency,
        in_units=True,
    )
    found = Pilot.of(block, data)
    sizes = found.relative_variances(
        [term.columns for term in pilot.terms], _STEADINESS
    )
    features = [
        _scaled(each, size) for each, size in zip(design.features, sizes, strict=True)
    ]
    coarse = [each for each in map(_coarse, design.features) if each is not None]
    columns = [each.expand(each.read(rows.table, rows.table), False) for each in coarse]
    products = list(design.products)
    for first, second, size in choose_pairs(
        found, columns, _PAIR_VARIANCE, _STEADINESS
    ):
        products.append((len(features), len(features) + 1))
        features += [_scaled(coarse[first], size), coarse[second]]
    return replace(design, features=features, products=products)


def _scaled(feature: Feature, variance: float) -> Feature:
    if isinstance(feature, Factor):
        return replace(feature, scale=feature.scale * variance**0.5)
    if isinstance(feature, Tabulated):
        return replace(feature, basis=feature.basis * variance**0.5)
    return feature
