"""Validation of the groups within which rows may be dependent."""

import re
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._extras import import_extra
from .._typing import Array

_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")
_MISSING = "groups holds missing values. Every row needs a group, if only of its own."


def read_groups(groups: Any, n_rows: int, *, in_pieces: bool = False) -> Array | None:
    """Return an int64 for each row, equal just where the groups are.

    ``in_pieces`` says that other rows are read apart, and must get the same numbers.
    """
    if groups is None:
        return None
    values = np.asarray(groups, dtype=object if isinstance(groups, list) else None)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups has shape {values.shape}, but X has {n_rows} rows: "
            f"expected ({n_rows},)."
        )
    values = values.ravel()
    if values.dtype.kind in "biu":
        return values.astype(np.int64, copy=False)
    if values.dtype.kind in "fmM" and np.isnan(values).any():
        raise ValueError(_MISSING)
    if values.dtype.kind in "mM":
        unit = values.dtype.kind + "8[ns]" if in_pieces else values.dtype
        return values.astype(unit).view(np.int64)
    if values.dtype.kind == "f":
        return _of_floats(values.astype(np.float64))
    codes: dict[Any, int] = {}
    numbers = [codes.setdefault(value, len(codes)) for value in values.tolist()]
    if any(map(_is_missing, codes)):
        raise ValueError(_MISSING)
    index = np.array(numbers, dtype=np.int64)
    return _of_objects(list(codes))[index] if in_pieces else index


def _of_floats(values: Array) -> Array:
    """Give a whole number the code that it has as an integer."""
    whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
    integers = np.where(whole, values, 0).astype(np.int64)
    return np.where(whole, integers, values.view(np.int64))


def _of_objects(names: list) -> Array:
    """Give 7, 7.0 and "7" one code, as each piece of a table may have its own type."""
    texts = np.array(list(map(str, names)), object)
    codes = import_extra("pandas.util", "dask").hash_array(texts).view(np.int64)
    for place, (name, text) in enumerate(zip(names, texts, strict=True)):
        if _INTEGER.fullmatch(text) and abs(int(text)) < 2**63:
            codes[place] = int(text)
        elif isinstance(name, Real | np.bool_) and not isinstance(name, Integral):
            codes[place] = _of_floats(np.array([name], dtype=np.float64))[0]
    return codes


def _is_missing(value: Any) -> bool:
    # pandas' NA is neither equal nor unequal to itself.
    return value is None or not ((same := value == value) is True or same is np.True_)
