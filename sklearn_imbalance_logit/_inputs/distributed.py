"""Dask collections as training rows and as rows to score."""

import copy
import sys
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from .._numerics.blocks import Block
from .._numerics.rows import Merge, Result, Rows, add, cut, fold
from .._numerics.threads import serial_blas
from .._numerics.types import Array
from .extras import import_extra
from .labels import Tally, read_labels, tally
from .limits import check_width
from .weights import read_weights

_MERGED_AT_ONCE = 8


def is_lazy(X: Any) -> bool:
    """Say whether ``X`` is a Dask collection, without importing Dask."""
    return "dask" in sys.modules and hasattr(X, "__dask_graph__")


def _row_chunks(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Check the width and column names, and return ``X`` chunked by rows only."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D Dask array or data frame, got {X.ndim}D.")
    if hasattr(X, "columns"):
        header = import_extra("pandas", "dask").DataFrame(columns=X.columns)
    else:
        X = X.rechunk({1: -1})
        header = np.empty((0, X.shape[1]))
    validate_data(estimator, header, reset=reset, skip_check_array=True)
    return X


def _pieces(collection: Any) -> list[Any]:
    return list(np.ravel(np.asarray(collection.to_delayed(), dtype=object)))


class Partitions:
    """Features, labels and weights, cut at the same rows."""

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.X = _row_chunks(estimator, X, reset=True)
        self.n_columns = estimator.n_features_in_
        check_width(self.n_columns)
        self.features = _pieces(self.X)
        self.labels = self._aligned(y)
        self.weights = self._aligned(sample_weight)

    def _aligned(self, column: Any) -> list[Any]:
        if column is None or np.isscalar(column):
            return [column] * len(self.features)
        known = hasattr(self.X, "chunks") and not np.isnan(self.X.shape[0])
        sized = hasattr(column, "chunks") and not np.isnan(column.shape[0])
        same_count = is_lazy(column) and column.npartitions == len(self.features)
        if same_count and not (known and sized):
            return _pieces(column)
        if is_lazy(column):
            column = _sized_array(column)
        else:
            array = import_extra("dask.array", "dask")
            column = array.from_array(np.asarray(column), chunks=-1)
        lengths = _sized_array(self.X).chunks[0]
        if sum(lengths) != column.shape[0]:
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"{[sum(lengths), column.shape[0]]}"
            )
        return _pieces(column.rechunk({0: lengths}))

    def tally(self) -> Tally:
        """Count the labels, in a pass that does not read the features."""
        return _reduce(_tally, add, self.labels, self.weights)


def _sized_array(collection: Any) -> Any:
    if not hasattr(collection, "chunks"):
        return collection.to_dask_array(lengths=True)
    if np.isnan(collection.shape[0]):
        return collection.copy().compute_chunk_sizes()
    return collection


def _tally(y: Any, weight: Any) -> Tally:
    return tally(read_labels(y, len(y)), read_weights(weight, len(y)))


def _reduce(function: Callable[..., Result], merge: Merge, *columns: list) -> Result:
    """Run a function on every partition, and merge the results on the workers."""
    delayed = import_extra("dask", "dask").delayed
    task, join = delayed(function, pure=False), delayed(partial(_join, merge))
    results = [task(*pieces) for pieces in zip(*columns, strict=True)]
    while len(results) > 1:
        starts = range(0, len(results), _MERGED_AT_ONCE)
        results = [join(*results[i : i + _MERGED_AT_ONCE]) for i in starts]
    return results[0].compute()


def _join(merge: Merge, *results: Any) -> Any:
    with np.errstate(all="ignore"):
        return reduce(merge, results)


class DaskRows(Rows):
    """Rows that stay on the workers. Each pass reads them anew unless persisted."""

    slow_to_read = True

    def __init__(self, partitions: Partitions, rare_class: Any, n_rows: int) -> None:
        self.partitions = partitions
        self.rare_class = rare_class
        self.n_rows = n_rows
        self.n_columns = partitions.n_columns
        self.transforms: tuple[Callable[[Block], Block], ...] = ()

    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        work = partial(fold, function, merge, self.shift)
        visit = partial(_visit, self.rare_class, self.transforms, work)
        parts = self.partitions
        return _reduce(visit, merge, parts.features, parts.labels, parts.weights)

    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        rows = copy.copy(self)
        rows.transforms += (transform,)
        return rows


def _visit(
    rare_class: Any,
    transforms: tuple[Callable[[Block], Block], ...],
    work: Callable[[Any], Result],
    X: Any,
    y: Any,
    weight: Any,
) -> Result:
    if X.shape[0]:
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    elif not hasattr(X, "nnz"):
        X = np.empty(X.shape)
    is_event = read_labels(y, X.shape[0]) == rare_class
    blocks: Any = cut(X, is_event, read_weights(weight, X.shape[0]))
    for transform in transforms:
        blocks = map(transform, blocks)
    with serial_blas():
        return work(blocks)


def score_lazily(
    estimator: Any, method: str, X: Any, template: Array, *arguments: Any
) -> Any:
    """Return a Dask array of a method's results, typed like the empty ``template``.

    The model is one task of the graph, so each worker receives it once.
    """
    check_is_fitted(estimator)
    X = _row_chunks(estimator, X, reset=False)
    dask, array = import_extra("dask", "dask"), import_extra("dask.array", "dask")
    model = dask.delayed(copy.copy(estimator), pure=False, traverse=False)
    score = dask.delayed(partial(_score, method, template, arguments))
    pieces = _pieces(X)
    lengths = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(pieces)
    results = [
        array.from_delayed(score(model, piece), (n, *template.shape[1:]), meta=template)
        for piece, n in zip(pieces, lengths, strict=True)
    ]
    return array.concatenate(results)


def _score(
    method: str, template: Array, arguments: tuple, estimator: Any, X: Any
) -> Array:
    return getattr(estimator, method)(X, *arguments) if X.shape[0] else template
