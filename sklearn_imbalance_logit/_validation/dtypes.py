"""The types of a data frame's columns, which must hold quantities."""

import re
from collections.abc import Iterable
from numbers import Number
from typing import Any

import numpy as np

# pandas, polars and pyarrow spell their types alike, so none of them need be imported.
_NUMERIC = re.compile(r"u?int\d|(half)?float|double|bool|decimal|null", re.IGNORECASE)
_TEMPORAL = re.compile("date|time|duration|period", re.IGNORECASE)
_MOST_NAMED = 5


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
    wrong = [
        (name, dtype)
        for position, (name, dtype) in enumerate(_column_types(X))
        if not _is_numeric(X, position, dtype)
    ]
    if not wrong:
        return
    named = [f"{name!r} ({dtype})" for name, dtype in wrong[:_MOST_NAMED]]
    if len(wrong) > _MOST_NAMED:
        named.append(f"and {len(wrong) - _MOST_NAMED} more")
    advice = (
        "Turn times into numbers first, such as the days since a fixed date."
        if all(_TEMPORAL.match(str(dtype)) for _, dtype in wrong)
        else "Encode categories and text with OneHotEncoder, in a ColumnTransformer. "
        "If a column does hold quantities, cast it to float."
    )
    raise ValueError(
        f"X has columns that are not numeric: {', '.join(named)}. {advice}"
    )


def _column_types(X: Any) -> Iterable[tuple[Any, Any]]:
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        return zip(X.columns, X.dtypes, strict=True)
    if hasattr(X, "column_names") and hasattr(X, "schema"):
        return zip(X.column_names, X.schema.types, strict=True)
    return ()


def _is_numeric(X: Any, position: int, dtype: Any) -> bool:
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        types = set(map(type, X.iloc[:, position].dropna()))
        return all(issubclass(each, Number | np.bool_) for each in types)
    return getattr(dtype, "kind", "O") in "biuf" or bool(_NUMERIC.match(str(dtype)))
