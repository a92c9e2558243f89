"""The factors of which terms are products: numbers, flags and categories.

A feature ``read``s a table into one compact value a row, and can ``expand`` those into
its columns. A new kind of term is a new ``Feature``, whose fields are plain values.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._text import list_names
from .._typing import Array, Matrix
from .expressions import evaluate, parse
from .formula import Source
from .table import Column, Label, Levels, Table, read_levels

MISSING = "(missing)"
_PADDED = re.compile(r"0\d{1,14}(\.\d+)?|\d{1,15}\.\d*0")


def show_value(value: Any) -> str:
    """Write a level or a number for a reader."""
    if isinstance(value, str):
        return value
    return MISSING if np.isnan(value) else f"{value:.6g}"


@dataclass(frozen=True, eq=False)
class Feature(ABC):
    """Some columns that are made from one column of X, or from one expression."""

    text: str
    is_column: bool

    @property
    def source(self) -> Source:
        return Source(self.text, self.is_column)

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """One for each column."""

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def stored(self) -> int:
        """About how many of a row's columns are not zero."""
        return self.width

    @abstractmethod
    def read(self, table: Table, filled: Table) -> Array:
        """Return each row's value. ``filled`` has medians for the missing numbers."""

    def expand(self, values: Array, as_sparse: bool) -> Matrix:
        """Return the columns, which need not be sparse even if that is allowed."""
        return values.reshape(len(values), self.width)

    def scores(self, values: Array, slopes: Array) -> Array:
        """Return ``expand(values) @ slopes``."""
        return self.expand(values, False) @ slopes


def column_of(source: Source, table: Table, state: dict[str, Any]) -> Column:
    """Look a source up, or evaluate it. Inside ``C()``, numbers become levels."""
    if source.is_column:
        return table[source.text]
    expression = parse(source.text)
    values = evaluate(expression.tree, table, state)
    if isinstance(values, Levels):
        return values
    if wrong := np.count_nonzero(
        ~np.isfinite(values).reshape(len(values), -1).all(axis=1)
    ):
        raise ValueError(
            f"The formula's {source.text!r} is infinite or undefined on {wrong:,} of "
            "the rows. The logarithm of zero is a common cause."
        )
    return read_levels(values) if expression.is_factor else values


@dataclass(frozen=True, eq=False)
class Numeric(Feature):
    """A quantity, or a basis of ``count`` columns, with what its transforms learned."""

    count: int = 1
    state: dict[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        if self.count == 1:
            return [self.text]
        return [f"{self.text}[{i + 1}]" for i in range(self.count)]

    def read(self, table: Table, filled: Table) -> Array:
        return np.asarray(column_of(self.source, filled, self.state))


@dataclass(frozen=True, eq=False)
class Flag(Feature):
    """Marks the rows on which a number is missing."""

    @property
    def names(self) -> list[str]:
        return [f"{self.text}[{MISSING}]"]

    def read(self, table: Table, filled: Table) -> Array:
        return 1.0 * np.isnan(np.asarray(table[self.text]))


@dataclass(frozen=True, eq=False)
class Factor(Feature):
    """Categories, with the reference first. An unseen one is the mean of the others.

    Attributes
    ----------
    shares : each level's part in the training rows.
    coding : "contrast" leaves the reference's column out, and "full" keeps it. So does
        "rebased", for the sake of a penalty, but its slope is then moved to zero.
    scale : what a column holds at its own level.
    """

    levels: list[Label]
    shares: Array
    coding: str
    state: dict[str, Any] = field(default_factory=dict)
    scale: float = 1.0

    @property
    def first(self) -> int:
        """The first level that has a column."""
        return int(self.coding == "contrast")

    @property
    def labels(self) -> list[str]:
        return [MISSING if level is None else level for level in self.levels]

    @property
    def names(self) -> list[str]:
        mark = "" if self.coding == "full" else "T."
        return [f"{self.text}[{mark}{label}]" for label in self.labels[self.first :]]

    @property
    def width(self) -> int:
        return len(self.levels) - self.first

    @property
    def stored(self) -> int:
        return 1

    @cached_property
    def _places(self) -> dict[Label, int]:
        return _places_of(self.levels)

    @cached_property
    def _rows(self) -> Matrix:
        """The columns at each level, and then at an unseen one."""
        rows = sparse.vstack(
            [sparse.eye_array(len(self.levels)), sparse.csr_array(self.shares[None])]
        )
        return self.scale * sparse.csr_array(rows)[:, self.first :]

    def read(self, table: Table, filled: Table) -> Array:
        column = column_of(self.source, filled, self.state)
        assert isinstance(column, Levels)
        return _positions(column, self._places, len(self.levels))

    def expand(self, values: Array, as_sparse: bool) -> Matrix:
        if as_sparse:
            return self._rows[values]
        columns = 1.0 * (values[:, None] == np.arange(self.first, len(self.levels)))
        columns[values == len(self.levels)] = self.shares[self.first :]
        return self.scale * columns

    def scores(self, values: Array, slopes: Array) -> Array:
        table = np.zeros(len(self.levels) + 1)
        table[self.first : -1], table[-1] = slopes, self.shares[self.first :] @ slopes
        return self.scale * table[values]


def _places_of(levels: list[Label]) -> dict[Label, int]:
    """Number levels. "01" is also known as 1, which a CSV reader would make of it."""
    places = {level: place for place, level in enumerate(levels)}
    padded: dict[Label, int] = {
        str(float(k)).removesuffix(".0"): v
        for k, v in places.items()
        if k and _PADDED.fullmatch(k)
    }
    return padded | places


def _positions(column: Levels, places: dict[Label, int], unseen: int) -> Array:
    """Look each row's level up. One that has no place is ``unseen``."""
    find = places.get
    if len(column) < len(column.labels):
        return np.array(
            [find(column.labels[c], unseen) for c in column.codes.tolist()], np.int32
        )
    return np.array([find(label, unseen) for label in column.labels], np.int32)[
        column.codes
    ]


@dataclass(frozen=True, eq=False)
class Tabulated(Feature):
    """Columns that are looked up in ``basis``, which has a row for each bin or level.

    A number's bins end at ``edges`` and hold the ``points``. Its last row is
    for missing values. A factor's last row is for all but its ``levels``.
    """

    basis: Array
    edges: Array | None = None
    points: Array | None = None
    levels: list[Label] | None = None

    @property
    def names(self) -> list[str]:
        return [f"s({self.text})[{i + 1}]" for i in range(self.width)]

    @property
    def width(self) -> int:
        return self.basis.shape[1]

    def read(self, table: Table, filled: Table) -> Array:
        column = table[self.text]
        if isinstance(column, Levels):
            return _positions(
                column, _places_of(self.levels or []), len(self.basis) - 1
            )
        assert self.edges is not None
        bins = self.edges.searchsorted(column) + np.isnan(column)
        return bins.astype(np.min_scalar_type(len(self.basis)))

    def expand(self, values: Array, as_sparse: bool) -> Matrix:
        return self.basis.take(values, axis=0)

    def scores(self, values: Array, slopes: Array) -> Array:
        return self.basis.dot(slopes)[values]


def refuse_unseen(feature: Feature, values: Array) -> None:
    """Refuse a level that no training row had, which is likely a misspelling."""
    if isinstance(feature, Factor) and (values == len(feature.levels)).any():
        raise ValueError(
            f"{feature.text!r} is given a level that no training row had. Its levels "
            f"are {list_names(feature.labels)}."
        )
