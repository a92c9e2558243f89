"""Dask tasks over pieces of rows: merging their results, and cutting them anew."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from .._data.rows import Merge, Result
from .._extras import import_extra
from .._typing import Array

_MERGED_AT_ONCE = 8


def delayed(value: Any) -> Any:
    """Wrap a function or a value as one task, without hashing or searching it."""
    return import_extra("dask", "dask").delayed(value, pure=False, traverse=False)


def compute(tasks: Any) -> Any:
    """Run nested lists of tasks as one graph, so that what they share runs once."""
    return import_extra("dask", "dask").compute(tasks)[0]


def map_pieces(function: Callable[..., Any], *columns: Sequence) -> list[Any]:
    """Return a task for each piece, which applies a function to its columns."""
    task = delayed(function)
    return [task(*pieces) for pieces in zip(*columns, strict=True)]


def reduce_pieces(
    function: Callable[..., Result], merge: Merge, *columns: Sequence
) -> Result:
    """Run a function on every piece, and merge the results on the workers."""
    results, join = map_pieces(function, *columns), delayed(partial(_join, merge))
    while len(results) > 1:
        starts = range(0, len(results), _MERGED_AT_ONCE)
        results = [join(*results[i : i + _MERGED_AT_ONCE]) for i in starts]
    return results[0].compute()


def _join(merge: Merge, *results: Any) -> Any:
    with np.errstate(all="ignore"):
        return reduce(merge, results)


def recut(pieces: list[Any], lengths: list[int], wanted: list[int]) -> Iterator[Any]:
    """Yield the same rows, in the same order, in pieces of the wanted lengths."""
    edges = np.cumsum([0, *lengths])
    for start, stop in pairwise(np.cumsum([0, *wanted])):
        used = np.flatnonzero((edges[:-1] <= stop) & (edges[1:] >= start))
        parts = [slice(max(start - edges[i], 0), stop - edges[i]) for i in used]
        yield delayed(partial(_splice, parts))(*(pieces[i] for i in used))


def _splice(parts: list[slice], *pieces: Any) -> Array:
    cuts = zip(pieces, parts, strict=True)
    return np.concatenate([getattr(piece, "iloc", piece)[part] for piece, part in cuts])
