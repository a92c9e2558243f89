"""The map from a frame's variables to the columns of a linear model."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from .._linalg.matrices import beside, slices
from .._text import list_names
from .._typing import Array, Matrix
from .expressions import parse
from .features import Factor, Feature, Flag, Numeric, Tabulated
from .table import Levels, Table, Variable, is_missing

_KINDS: dict[str, type[Feature]] = {
    "numeric": Numeric,
    "flag": Flag,
    "factor": Factor,
    "tabulated": Tabulated,
}
# Rows are sparse if there are this many columns, and most of them are zero.
_NARROW, _FULLEST = 100, 0.25
_CACHED_VALUES = 2**20

# What each feature has read of some rows.
Values = list[Array]


@dataclass(frozen=True)
class Term:
    """The product of some of a design's features, and the ``columns`` that it fills."""

    parts: tuple[int, ...]
    features: tuple[Feature, ...]
    columns: slice

    @property
    def name(self) -> str:
        return ":".join(feature.text for feature in self.features)

    @property
    def names(self) -> list[str]:
        """One for each column. The first feature's vary fastest, as in R."""
        names = itertools.product(*(feature.names for feature in self.features[::-1]))
        return [":".join(each[::-1]) for each in names]

    @cached_property
    def variables(self) -> tuple[str, ...]:
        used = (name for feature in self.features for name in feature.source.variables)
        return tuple(dict.fromkeys(used))

    @property
    def factor(self) -> Factor | None:
        """The factor, if the term is nothing else."""
        (first, *others) = self.features
        return first if isinstance(first, Factor) and not others else None

    def matrix(self, values: Values, as_sparse: bool) -> Matrix:
        pairs = zip(self.features, self.parts, strict=True)
        return reduce(row_products, (f.expand(values[i], as_sparse) for f, i in pairs))

    def scores(self, values: Values, slopes: Array, as_sparse: bool) -> Array:
        """Return the term's part in each row's score, given all the design's slopes."""
        if len(self.parts) == 1:
            return self.features[0].scores(values[self.parts[0]], slopes[self.columns])
        return self.matrix(values, as_sparse) @ slopes[self.columns]


def row_products(fast: Matrix, slow: Matrix) -> Matrix:
    """Multiply each column of one matrix by each column of another."""
    shape = fast.shape[0], fast.shape[1] * slow.shape[1]
    if not (sparse.issparse(fast) or sparse.issparse(slow)):
        return (slow[:, :, None] * fast[:, None]).reshape(shape)
    slow = sparse.coo_array(slow)
    copies = sparse.csr_array(fast)[slow.row].tocoo()
    columns = slow.col[copies.row].astype(np.int64) * fast.shape[1] + copies.col
    entries = slow.data[copies.row] * copies.data, (slow.row[copies.row], columns)
    return sparse.csr_array(entries, shape=shape)


@dataclass(frozen=True, eq=False)
class Design:
    """The variables that a model reads, and the terms that it makes of them.

    Attributes
    ----------
    products : for each term, the positions of its ``features``.
    imputes : whether missing values are allowed.
    by_name : whether a frame to be scored need only hold the variables, in any order.
    smooth : whether the terms are smooth, and scaled so that one ridge suits them all.
    """

    variables: list[Variable]
    features: list[Feature]
    products: list[tuple[int, ...]]
    imputes: bool
    by_name: bool
    smooth: bool = False

    @cached_property
    def terms(self) -> list[Term]:
        terms, start = [], 0
        for parts in self.products:
            features = tuple(self.features[i] for i in parts)
            stop = start + math.prod(feature.width for feature in features)
            terms.append(Term(parts, features, slice(start, start := stop)))
        return terms

    @property
    def width(self) -> int:
        return self.terms[-1].columns.stop

    @property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.names]

    @cached_property
    def stored(self) -> int:
        """About how many values a row holds."""
        count = sum(math.prod(f.stored for f in term.features) for term in self.terms)
        return count if self.width > max(_NARROW, count / _FULLEST) else self.width

    @property
    def is_sparse(self) -> bool:
        return self.stored < self.width

    def columns_of(self, name: str) -> list[int]:
        """Return the columns of all a variable's terms, or else of a named term."""
        terms = [term for term in self.terms if name in term.variables]
        terms = terms or [
            t
            for t in self.terms
            if sorted(t.name.split(":")) == sorted(name.split(":"))
        ]
        return [i for term in terms for i in range(self.width)[term.columns]]

    def factor_of(self, name: str) -> Factor | None:
        """Return the factor whose levels are a variable's own values, if any."""
        for feature in self.features:
            own = feature.is_column or parse(feature.text).is_bare
            if (
                isinstance(feature, Factor)
                and own
                and feature.source.variables == (name,)
            ):
                return feature
        return None

    def read(self, table: Table) -> Values:
        """Read every feature of some rows."""
        filled = fill_gaps(self.variables, table, self.imputes)
        return [feature.read(table, filled) for feature in self.features]

    def batches(
        self, values: Values, n_values: int = _CACHED_VALUES
    ) -> Iterator[tuple[slice, Values]]:
        """Cut what was read into rows whose matrix holds about so many values."""
        for part in slices(len(values[0]), max(n_values // self.stored, 256)):
            yield part, [each[part] for each in values]

    def matrix(self, values: Values) -> Matrix:
        """Return the rows' columns, as CSR if most are zero."""
        if self.is_sparse:
            return beside(*(term.matrix(values, True) for term in self.terms))
        X = np.empty((len(values[0]), self.width))
        for part, some in self.batches(values):
            for term in self.terms:
                X[part, term.columns] = term.matrix(some, False)
        return X

    def scores(self, values: Values, slopes: Array) -> Array:
        """Return each term's part in each row's score, a row for each term."""
        scores = np.empty((len(self.terms), len(values[0])))
        for part, some in self.batches(values, 2 * _CACHED_VALUES):
            scores[:, part] = [
                t.scores(some, slopes, self.is_sparse) for t in self.terms
            ]
        return scores

    @property
    def rebased_columns(self) -> list[slice]:
        """The columns of each factor whose reference has one, which is the first."""
        return [
            t.columns for t in self.terms if t.factor and t.factor.coding == "rebased"
        ]

    def rebased(self, theta: Array) -> Array:
        """Move those references' slopes into the intercept, which changes no score."""
        theta = theta.copy()
        for columns in self.rebased_columns:
            reference = theta[1 + columns.start]
            theta[0] += reference
            theta[1:][columns] -= reference
        return theta


def fill_gaps(variables: list[Variable], table: Table, imputes: bool) -> Table:
    """Put medians in place of missing numbers, or else refuse any missing value."""
    filled, gaps = dict(table), {}
    for variable in variables:
        column = table[variable.name]
        if isinstance(column, Levels):
            count = 0 if imputes else np.count_nonzero(is_missing(column))
        elif count := len(column) - np.count_nonzero(np.isfinite(column)):
            if np.isinf(column).any():
                raise ValueError(
                    f"Input X contains infinity, in column {variable.name!r}. The "
                    "logarithm of zero is a common cause."
                )
            filled[variable.name] = np.where(np.isnan(column), variable.fill, column)
        if count and not (
            imputes and (variable.is_factor or np.isfinite(variable.fill))
        ):
            gaps[variable.name] = count
    if gaps:
        raise missing_error(gaps)
    return filled


def missing_error(counts: dict[Any, Any]) -> ValueError:
    """Return the error for columns that have so many missing values each."""
    named = [f"{name!r} ({count:,})" for name, count in counts.items()]
    where = ", ".join(named[:20]) + f" and {len(named) - 20:,} more" * (len(named) > 20)
    return ValueError(
        f"Input X contains NaN or missing values, in column{'s' * (len(named) > 1)} "
        f"{where}. For a table, drop those rows or impute them: a guess would bias it. "
        "For prediction, C='auto' and smooth=True take missing values, in dense data "
        "and outside an offset."
    )


def export_design(design: Design) -> dict[str, Any]:
    """Return a design as plain values, as ``doc/saved_format.rst`` describes."""
    kinds = {kind: name for name, kind in _KINDS.items()}

    def plain(record: Any) -> dict[str, Any]:
        return {each.name: getattr(record, each.name) for each in fields(record)}

    return plain(design) | {
        "variables": list(map(plain, design.variables)),
        "features": [(kinds[type(each)], plain(each)) for each in design.features],
    }


def restore_design(saved: dict[str, Any]) -> Design:
    """Undo ``export_design``, and check every expression anew."""
    variables = [Variable(**each) for each in saved["variables"]]
    features = [_KINDS[kind](**each) for kind, each in saved["features"]]
    used = {name for feature in features for name in feature.source.variables}
    if unknown := sorted(used - {variable.name for variable in variables}):
        raise ValueError(
            f"The saved formula names {list_names(unknown)}, but no column."
        )
    return replace(Design(**saved), variables=variables, features=features)
