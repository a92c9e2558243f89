"""Learn a design's levels, medians and transforms from the training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.units import weighted_medians
from .._typing import Array
from .design import Design, fill_gaps
from .dtypes import column_at, is_numeric, is_temporal, not_numeric
from .expressions import parse
from .features import Factor, Feature, Flag, Numeric, column_of
from .formula import Source, read_formula
from .table import Levels, Table, Variable, is_missing

# Text is taken for identifiers if, on at least so many rows, this share is distinct.
_FEWEST_IDENTIFIERS, _DISTINCT_SHARE = 20, 0.9


@dataclass(frozen=True)
class Plan:
    """The terms that are wanted, before any row has been read.

    A ``tuned`` penalty treats a factor's levels alike, and allows missing values.
    """

    variables: list[Variable]
    terms: list[tuple[Source, ...]]
    offset: str | None
    has_formula: bool
    tuned: bool
    has_intercept: bool
    smooth: bool


def plan_design(
    X: Any,
    names: list[str],
    formula: Any,
    offset: str | None,
    tuned: bool,
    has_intercept: bool,
    smooth: bool,
) -> Plan:
    """Choose the terms, and tell factors from numbers by the types of X's columns."""
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"X has several columns named {twice!r}. Rename them.")
    terms: list[tuple[Source, ...]]
    if formula is None:
        terms = [(Source(name, True),) for name in names]
    else:
        terms = read_formula(
            formula, [name for name in names if name != offset or name in formula]
        )
        if offset is not None and (Source(offset, True),) not in terms:
            terms.append((Source(offset, True),))
    used = {name for term in terms for source in term for name in source.variables}
    columns = {
        name: (i, column_at(X, i)) for i, name in enumerate(names) if name in used
    }
    variables = [
        Variable(name, i, not is_numeric(c)) for name, (i, c) in columns.items()
    ]
    others = {v.name: columns[v.name][1] for v in variables if v.is_factor}
    if wrong := {k: c for k, c in others.items() if k == offset or is_temporal(c)}:
        raise not_numeric(wrong)
    return Plan(
        variables, terms, offset, formula is not None, tuned, has_intercept, smooth
    )


def learn_design(plan: Plan, table: Table, weight: Array | None) -> Design:
    """Learn from rows whose weights are positive."""
    variables = describe_variables(plan, table, weight)
    filled = fill_gaps(variables, table, plan.tuned)
    sources = dict.fromkeys(source for term in plan.terms for source in term)
    learned = {source: learn_feature(source, filled, weight) for source in sources}
    places: dict[tuple[Source, str], int] = {}
    products = [
        tuple(
            places.setdefault(each, len(places))
            for each in zip(term, codings, strict=True)
        )
        for term, codings in zip(plan.terms, _codings(plan, learned), strict=True)
    ]
    features = [
        replace(found, coding=coding)
        if isinstance(found := learned[source], Factor)
        else found
        for source, coding in places
    ]
    for variable in variables:
        if not variable.is_factor and is_missing(table[variable.name]).any():
            products.append((len(features),))
            features.append(Flag(variable.name, True))
    design = Design(variables, features, products, plan.tuned, plan.has_formula)
    if not design.width:
        raise ValueError("No term is left: every column of X is a factor of one level.")
    return design


def describe_variables(
    plan: Plan, table: Table, weight: Array | None
) -> list[Variable]:
    """Add each numeric variable's median, spread and range."""
    return [_described(each, table[each.name], weight, plan) for each in plan.variables]


def _described(
    variable: Variable, column: Any, weight: Array | None, plan: Plan
) -> Variable:
    if variable.is_factor:
        return variable
    known = np.isfinite(column)
    values, fill = column[known], np.nan
    if plan.tuned and variable.name != plan.offset:
        fill = 0.0
        if len(values) and not plan.smooth:
            fill = float(
                weighted_medians(
                    values[None], None if weight is None else weight[known]
                )[0]
            )
    with np.errstate(over="ignore"):
        spread = float(values.std()) if len(values) else 0.0
    ends = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    is_binary = bool(((values == 0) | (values == 1)).all())
    return replace(
        variable, fill=fill, spread=spread or 1.0, is_binary=is_binary, ends=ends
    )


def learn_feature(source: Source, filled: Table, weight: Array | None) -> Feature:
    """Learn a factor's levels, or what an expression's transforms need."""
    state: dict[str, Any] = {}
    column = column_of(source, filled, state)
    if not isinstance(column, Levels):
        return Numeric(*source, column.size // len(column), state)
    totals = np.bincount(column.codes, weight, len(column.labels))
    seen = {column.labels[i]: totals[i] for i in np.flatnonzero(totals)}
    if source.is_column:
        _refuse_identifiers(
            source.text, len(seen), np.count_nonzero(~is_missing(column))
        )
        order = list(seen)
    else:
        order = _chosen_order(source.text, list(seen))
    shares = np.array([seen[level] for level in order]) / totals.sum()
    return Factor(*source, order, shares, "contrast", state)


def _refuse_identifiers(name: str, n_levels: int, n_rows: Any) -> None:
    if n_rows >= _FEWEST_IDENTIFIERS and n_levels > _DISTINCT_SHARE * n_rows:
        raise ValueError(
            f"Column {name!r} has {n_levels:,} different values on {n_rows:,} rows, "
            "so it looks like identifiers, or times or numbers that were read as text. "
            "Drop it, or cast it. In a formula, C() makes it a factor all the same."
        )


def _chosen_order(text: str, seen: list[str | None]) -> list[str | None]:
    expression = parse(text)
    reference = (
        expression.order[:1] if expression.reference is None else [expression.reference]
    )
    if not set(reference) <= set(seen):
        raise ValueError(
            f"The formula's {text!r} names a reference that no row has. The levels "
            f"start {seen[:10]}."
        )
    listed = [level for level in expression.order if level in seen]
    return list(dict.fromkeys([*reference, *listed, *seen]))


def _codings(plan: Plan, learned: dict[Source, Feature]) -> list[list[str]]:
    """Apply R's rule: a factor has contrasts if an earlier term spans the rest."""
    earlier: list[set[Source]] = [set()] if plan.has_intercept else []
    codings = []
    for term in plan.terms:
        codings.append([""] * len(term))
        for i, source in enumerate(term):
            if not isinstance(factor := learned[source], Factor):
                continue
            rest = set(term) - {source}
            codings[-1][i] = (
                "contrast" if any(rest <= each for each in earlier) else "full"
            )
            if plan.tuned and not rest and len(factor.levels) > 1:
                codings[-1][i] = "rebased" if plan.has_intercept else "full"
        if earlier or "full" in codings[-1]:
            earlier.append(set(term))
    return codings
