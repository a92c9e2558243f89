"""The types of a data frame's columns."""

import datetime
import re
from numbers import Number
from typing import Any

import numpy as np

# pandas, polars and pyarrow spell their types alike, so none of them need be imported.
_NUMERIC = re.compile(r"u?int\d|(half)?float|double|bool|decimal|null", re.IGNORECASE)
_TEMPORAL = re.compile("date|time|duration|period", re.IGNORECASE)
_TIMES = datetime.date, datetime.time, datetime.timedelta
_MOST_NAMED = 5


def is_table(X: Any) -> bool:
    """Say whether ``X`` is a data frame or a pyarrow table."""
    if type(X).__name__ == "LazyFrame":
        raise TypeError("X is a LazyFrame. Call its collect() first.")
    return hasattr(X, "column_names") or (
        hasattr(X, "columns") and hasattr(X, "dtypes")
    )


def column_names(X: Any) -> list[Any]:
    """Return a table's names."""
    names = X.columns if hasattr(X, "dtypes") else X.column_names
    return names if isinstance(names, list) else names.tolist()


def column_at(X: Any, position: int) -> Any:
    """Return one column of a table or of an array."""
    if hasattr(X, "iloc"):
        return X[X.columns[position]] if X.columns.is_unique else X.iloc[:, position]
    return X[:, position] if hasattr(X, "__setitem__") else X.column(position)


def type_of(column: Any) -> Any:
    """Return a column's type, as its own library has it."""
    return column.dtype if hasattr(column, "dtype") else column.type


def is_numeric(column: Any) -> bool:
    """Say whether a column holds quantities. Categories and text never do."""
    dtype = type_of(column)
    if isinstance(dtype, np.dtype) and dtype.kind == "O" and hasattr(column, "dropna"):
        if any(isinstance(value, str) for value in column.values[:20]):
            return False
        types = set(map(type, column.dropna()))
        return all(issubclass(each, Number | np.bool_) for each in types)
    return _is_numeric_type(dtype)


def _is_numeric_type(dtype: Any) -> bool:
    return getattr(dtype, "kind", "O") in "biuf" or bool(_NUMERIC.match(str(dtype)))


def is_temporal(column: Any) -> bool:
    """Say whether a column holds times or durations."""
    dtype = type_of(column)
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return any(isinstance(value, _TIMES) for value in column.values[:100])
    return bool(_TEMPORAL.match(str(dtype)))


def other_than_numbers(X: Any) -> list[int]:
    """Return the positions of a table's columns that hold no quantities."""
    if not is_table(X):
        return []
    types = X.dtypes if hasattr(X, "dtypes") else X.schema.types
    doubtful = (i for i, dtype in enumerate(types) if not _is_numeric_type(dtype))
    return [i for i in doubtful if not is_numeric(column_at(X, i))]


def numeric_values(X: Any) -> Any:
    """Check a frame's columns, and take out a plain pandas frame's array."""
    if hasattr(X, "iloc") and X.ndim == 2:
        dtypes = set(X.dtypes.to_numpy())
        if dtypes and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in dtypes):
            return X.to_numpy(np.result_type(*dtypes))
    check_numeric(X)
    return X


def check_numeric(X: Any) -> None:
    """Refuse a frame with categories, text or times, even ones that read as numbers."""
    if wrong := other_than_numbers(X):
        raise not_numeric({column_names(X)[i]: column_at(X, i) for i in wrong})


def not_numeric(columns: dict[Any, Any]) -> ValueError:
    """Return the error for some named columns that should have held quantities."""
    named = [f"{name!r} ({type_of(each)})" for name, each in columns.items()]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    advice = (
        "Turn times into numbers first, such as the days since a fixed date."
        if all(map(is_temporal, columns.values()))
        else "This model reads quantities there, so cast them to float. For levels, "
        "fit a classifier on the frame as it is, or use OneHotEncoder."
    )
    return ValueError(
        f"X has columns that are not numeric: {', '.join(named)}. {advice}"
    )
