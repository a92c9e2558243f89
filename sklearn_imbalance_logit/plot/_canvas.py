"""What the displays share."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from .._extras import import_extra
from .._linalg.matrices import dense
from .._typing import Array


def axes(ax: Any, size: tuple[float, float] = (7, 4.2)) -> Any:
    """Return the caller's axes, or those of a new figure."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def plain(text: Any) -> str:
    """Keep matplotlib from reading a user's text as a formula."""
    return str(text).replace("$", r"\$")


def read_feature(X: Any, feature: str | int) -> tuple[Array, str]:
    """Return one column of the rows as they were given, and its name."""
    names = list(getattr(X, "columns", ()))
    if isinstance(feature, str) and feature not in names:
        raise ValueError(f"feature={feature!r} is not a column of X.")
    position = names.index(feature) if isinstance(feature, str) else feature
    table = np.asarray(X) if isinstance(X, list) else X
    column = dense(_safe_indexing(table, [position], axis=1))
    name = str(names[position]) if names else f"x{position}"
    return np.asarray(column, dtype=np.float64).ravel(), name
