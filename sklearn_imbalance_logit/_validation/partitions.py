"""The pieces of Dask collections, and how to line them up."""

import sys
from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._data.rows import Merge, Result, add
from .._extras import import_extra
from .._typing import Array
from .labels import Tally, read_labels, tally
from .limits import check_width
from .weights import read_weights

_MERGED_AT_ONCE = 8


def is_lazy(X: Any) -> bool:
    """Say whether ``X`` is a Dask collection, without importing Dask."""
    return "dask" in sys.modules and hasattr(X, "__dask_graph__")


def row_chunks(estimator: Any, X: Any, *, reset: bool) -> Any:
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


def delayed(value: Any) -> Any:
    """Wrap a function or a value as one task, without hashing or searching it."""
    return import_extra("dask", "dask").delayed(value, pure=False, traverse=False)


def pieces_of(collection: Any) -> list[Any]:
    """Return a task for each block of rows."""
    return list(np.ravel(np.asarray(collection.to_delayed(), dtype=object)))


class Partitions:
    """Features, labels and weights, cut at the same rows."""

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.X = row_chunks(estimator, X, reset=True)
        self.n_columns = estimator.n_features_in_
        check_width(self.n_columns)
        self.features = pieces_of(self.X)
        self.labels = self._aligned(y)
        self.weights = self._aligned(sample_weight)

    def _aligned(self, column: Any) -> list[Any]:
        if column is None or np.isscalar(column):
            return [column] * len(self.features)
        if is_lazy(column):
            # Dask may join the partitions of a narrow column, so count the pieces.
            pieces, lengths = pieces_of(column), known_lengths(column)
            known = lengths and known_lengths(self.X)
            if len(pieces) == len(self.features) and not known:
                return pieces
            lengths = lengths or _measure(pieces)
        else:
            pieces, lengths = [delayed(np.asarray(column))], (len(column),)
        if sum(self._lengths) != sum(lengths):
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"{[sum(self._lengths), sum(lengths)]}"
            )
        if lengths == self._lengths:
            return pieces
        return list(_recut(pieces, lengths, self._lengths))

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        return known_lengths(self.X) or _measure(self.features)

    def tally(self) -> Tally:
        """Count the labels, in a pass that does not read the features."""
        return reduce_pieces(_tally, add, self.labels, self.weights)


def known_lengths(collection: Any) -> tuple[int, ...]:
    """Return the rows in each piece, or nothing if that would take a pass."""
    known = hasattr(collection, "chunks") and not np.isnan(collection.shape[0])
    return collection.chunks[0] if known else ()


def _measure(pieces: list[Any]) -> tuple[int, ...]:
    return tuple(reduce_pieces(lambda piece: [piece.shape[0]], add, pieces))


def _recut(
    pieces: list[Any], lengths: tuple[int, ...], wanted: tuple[int, ...]
) -> Iterator[Any]:
    edges = np.cumsum([0, *lengths])
    for start, stop in pairwise(np.cumsum([0, *wanted])):
        used = np.flatnonzero((edges[:-1] <= stop) & (edges[1:] >= start))
        parts = [slice(max(start - edges[i], 0), stop - edges[i]) for i in used]
        yield delayed(partial(_splice, parts))(*(pieces[i] for i in used))


def _splice(parts: list[slice], *pieces: Any) -> Array:
    cuts = zip(pieces, parts, strict=True)
    return np.concatenate([getattr(piece, "iloc", piece)[part] for piece, part in cuts])


def _tally(y: Any, weight: Any) -> Tally:
    return tally(read_labels(y, len(y)), read_weights(weight, len(y)))


def reduce_pieces(
    function: Callable[..., Result], merge: Merge, *columns: list
) -> Result:
    """Run a function on every partition, and merge the results on the workers."""
    task, join = delayed(function), delayed(partial(_join, merge))
    results = [task(*pieces) for pieces in zip(*columns, strict=True)]
    while len(results) > 1:
        starts = range(0, len(results), _MERGED_AT_ONCE)
        results = [join(*results[i : i + _MERGED_AT_ONCE]) for i in starts]
    return results[0].compute()


def _join(merge: Merge, *results: Any) -> Any:
    with np.errstate(all="ignore"):
        return reduce(merge, results)
