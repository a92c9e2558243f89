"""Dask collections, checked and cut at the same rows."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._data.pieces import is_frame, is_lazy, split
from .._data.tasks import compute, recut
from .._design.dtypes import check_numeric
from .._extras import import_extra
from .._linalg.matrices import stack
from .pairing import paired_lengths


def header_of(X: Any) -> Any:
    """Return a Dask collection's columns, without any rows."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D Dask array or data frame, got {X.ndim}D.")
    if is_frame(X):
        return import_extra("dask.dataframe.utils", "dask").make_meta(X)
    return np.empty((0, X.shape[1]))


def check_header(estimator: Any, X: Any) -> None:
    """Check the width of a Dask collection to be scored, and its columns."""
    header, design = header_of(X), estimator._design_
    if design is None:
        check_numeric(header)
    if design is None or not design.by_name:
        validate_data(estimator, header, reset=False, skip_check_array=True)


class Partitions:
    """Features and any number of named columns, as tasks that hold the same rows.

    A column may be lazy or in memory. None or a scalar is repeated for every piece.
    """

    def __init__(self, X: Any, **columns: Any) -> None:
        per_row = {
            name: column if is_lazy(column) else np.asarray(column)
            for name, column in columns.items()
            if not (column is None or np.isscalar(column))
        }
        features, *others = split(X, *per_row.values())
        named = dict(zip(per_row, others, strict=True))
        wanted, *lengths = paired_lengths(features, named)
        self.features = features.tasks
        self.columns = {name: [each] * len(wanted) for name, each in columns.items()}
        for (name, pieces), own in zip(named.items(), lengths, strict=True):
            tasks = pieces.tasks if own == wanted else recut(pieces.tasks, own, wanted)
            self.columns[name] = list(tasks)


def in_memory(X: Any, **columns: Any) -> tuple[Any, ...]:
    """Return X and the columns, with any Dask collections computed and still paired."""
    lazy = [name for name, column in columns.items() if is_lazy(column)]
    if not (lazy or is_lazy(X)):
        return X, *columns.values()
    # Only the number of rows in memory matters to the pairing.
    rows = X if is_lazy(X) else np.empty(X.shape[0] if hasattr(X, "shape") else len(X))
    parts = Partitions(rows, **columns)
    features, computed = compute([parts.features, {k: parts.columns[k] for k in lazy}])
    columns |= {name: np.concatenate(pieces) for name, pieces in computed.items()}
    if is_frame(X):
        X = import_extra("dask.dataframe.dispatch", "dask").concat(features)
    return stack(features) if is_lazy(X) else X, *columns.values()
