"""Validation of the groups within which rows may be dependent."""

from typing import Any

import numpy as np

from .._extras import import_extra
from .._typing import Array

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
    if values.dtype.kind in "fmM":
        if np.isnan(values).any():
            raise ValueError(_MISSING)
        wide = values.astype(np.float64) + 0.0 if values.dtype.kind == "f" else values
        return wide.view(np.int64)
    codes: dict[Any, int] = {}
    numbers = [codes.setdefault(value, len(codes)) for value in values.tolist()]
    if any(map(_is_missing, codes)):
        raise ValueError(_MISSING)
    if not in_pieces:
        return np.array(numbers, dtype=np.int64)
    hashed = import_extra("pandas.util", "dask").hash_array(
        np.array(list(map(str, codes)), object)
    )
    return hashed.view(np.int64)[np.array(numbers, dtype=np.intp)]


def _is_missing(value: Any) -> bool:
    # pandas' NA is neither equal nor unequal to itself.
    return value is None or not ((same := value == value) is True or same is np.True_)
