"""A frame's columns as plain arrays, whichever library it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._typing import Array
from .dtypes import column_at, is_numeric, not_numeric, type_of

Label = str | None


@dataclass(frozen=True)
class Levels:
    """A column of categories: each row's position among ``labels``, which are in order.

    A label is text, so that 1, 1.0 and "1" are one level. None is the missing value.
    """

    codes: Array
    labels: list[Label]

    def __getitem__(self, index: Any) -> "Levels":
        return Levels(self.codes[index], self.labels)

    def __len__(self) -> int:
        return len(self.codes)

    @classmethod
    def constant(cls, label: Label, n_rows: int) -> "Levels":
        return cls(np.zeros(n_rows, dtype=np.intp), [label])

    def marks(self, label: Label) -> Array:
        """Mark the rows that have a label."""
        return np.array([each == label for each in self.labels], dtype=bool)[self.codes]


Column = Array | Levels
Table = dict[str, Column]


@dataclass(frozen=True)
class Variable:
    """A column of the caller's. ``fill`` stands in for a missing number, if any may.

    A numeric one has a standard deviation, ``spread``, and the ``ends`` of its range.
    """

    name: str
    position: int
    is_factor: bool
    fill: float = np.nan
    spread: float = 1.0
    is_binary: bool = False
    ends: tuple[float, float] = (0.0, 1.0)


def label_of(value: Any) -> Label:
    """Return the text by which a value is known as a level."""
    if type(value) is str or value is None:
        return value
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return None
        return str(int(value)) if float(value).is_integer() else str(value)
    return str(value)


def read_table(
    X: Any, variables: Sequence[Variable], positions: Sequence[int]
) -> Table:
    """Read some variables from their positions in a frame or an array."""
    table = {}
    for variable, position in zip(variables, positions, strict=True):
        column = column_at(X, position)
        table[variable.name] = (
            read_levels(column)
            if variable.is_factor
            else _numbers(variable.name, column)
        )
    return table


def _numbers(name: str, column: Any) -> Array:
    if not is_numeric(column):
        if np.all(is_missing(read_levels(column))):
            return np.full(len(column), np.nan)
        raise not_numeric({name: column})
    dtype = type_of(column)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return np.asarray(getattr(column, "values", column), dtype=np.float64)
    if hasattr(column, "iloc"):
        return column.to_numpy(np.float64, na_value=np.nan)
    return np.asarray(column.to_numpy(), dtype=np.float64)


def read_levels(column: Any) -> Levels:
    """Read any column as categories, in their own order or else sorted."""
    own: Any = getattr(type_of(column), "categories", None)
    values: list[Any]
    if isinstance(column, np.ndarray):
        distinct, codes = np.unique(column, return_inverse=True)
        values, own = distinct.tolist(), None
    elif hasattr(column, "iloc"):
        codes, distinct = (
            column.array.factorize() if own is None else (column.array.codes, own)
        )
        values = [*distinct.tolist(), None]
    else:
        # Of polars' types, only an Enum lists its categories.
        own = own.to_list() if hasattr(own, "to_list") else None
        places: dict[Any, int] = {value: i for i, value in enumerate(own or ())}
        listed = column.to_list() if hasattr(column, "to_list") else column.to_pylist()
        codes = np.array([places.setdefault(v, len(places)) for v in listed], np.intp)
        values = list(places)
    return _ordered(codes, values, sort=own is None)


def _ordered(codes: Array, values: list[Any], sort: bool) -> Levels:
    labels = list(map(label_of, values))
    pairs: list[Any] = [
        pair for pair in zip(values, labels, strict=True) if pair[1] is not None
    ]
    if sort:
        by_value = all(isinstance(value, Real) for value, _ in pairs)
        pairs.sort(key=lambda pair: pair[0] if by_value else pair[1])
    places = dict.fromkeys([*(label for _, label in pairs), None], 0)
    places = {label: i for i, label in enumerate(places)}
    return Levels(
        np.array([places[label] for label in labels], np.int32)[codes], list(places)
    )


def is_missing(column: Column) -> Array:
    """Mark the rows that have no value."""
    return column.marks(None) if isinstance(column, Levels) else np.isnan(column)


def take_rows(table: Table, index: Any) -> Table:
    """Return some of a table's rows."""
    return {name: column[index] for name, column in table.items()}


def join_tables(tables: list[Table]) -> Table:
    """Put tables one above the other. Levels that differ between them are sorted."""
    return {name: _joined([table[name] for table in tables]) for name in tables[0]}


def _joined(parts: list[Any]) -> Column:
    if not isinstance(parts[0], Levels):
        return np.concatenate(parts)
    starts = np.cumsum([0, *(len(part.labels) for part in parts[:-1])])
    codes = np.concatenate(
        [p.codes + start for p, start in zip(parts, starts, strict=True)]
    )
    labels = [label for part in parts for label in part.labels]
    return _ordered(codes, labels, sort=any(p.labels != parts[0].labels for p in parts))
