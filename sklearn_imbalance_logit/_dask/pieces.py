"""Dask collections as a task for each piece of rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._extras import import_extra
from .._typing import Array
from .tasks import delayed

# The labels of the tasks that move rows between partitions. Nothing else in a graph
# tells a shuffle from a broadcast mean, or from a join and a split. Tests pin them.
_SHUFFLE = re.compile("(disk|task|simple|p2p)shuffle|hashjoinp2p|inter-broadcastjoin")


def is_lazy(X: Any) -> bool:
    """Say whether ``X`` is a Dask collection, without importing Dask."""
    # Other libraries' containers, such as xarray's, have Dask's protocol as well.
    return hasattr(type(X), "__dask_graph__") and any(
        each.__module__.startswith("dask.") for each in type(X).__mro__
    )


def is_frame(X: Any) -> bool:
    """Say whether ``X`` is a Dask data frame, series or index."""
    return is_lazy(X) and hasattr(X, "divisions")


def header_of(X: Any) -> Any:
    """Return a Dask collection's columns, without any rows."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D Dask array or data frame, got {X.ndim}D.")
    if is_frame(X):
        return import_extra("dask.dataframe.utils", "dask").make_meta(X)
    return np.empty((0, X.shape[1]))


@dataclass(frozen=True)
class Pieces:
    """A collection, and its task for each piece of rows. An array in memory is one."""

    source: Any
    tasks: list[Any]

    @classmethod
    def of(cls, source: Any) -> "Pieces":
        if not is_lazy(source):
            return cls(source, [delayed(source)])
        if not is_frame(source) and source.ndim == 2:
            source = source.rechunk({1: -1})
        # Optimising would give each collection its own copy of a step that they share.
        tasks = np.array(source.to_delayed(optimize_graph=False), object)
        return cls(source, list(tasks.ravel()))

    def projected(self) -> "Pieces":
        """Return the same pieces, without reading a frame's unused columns."""
        return Pieces.of(self.source.simplify()) if is_frame(self.source) else self

    def as_computed(self) -> "Pieces":
        """Return the pieces of ``compute()``, which may join a frame's small files."""
        if is_frame(self.source):
            return Pieces.of(self.source.optimize(fuse=False))
        return self

    @property
    def known_lengths(self) -> list[int] | None:
        """The rows in each piece, or None if to count them would take a pass."""
        if isinstance(self.source, np.ndarray):
            return [len(self.source)]
        if is_frame(self.source) or np.isnan(self.source.shape[0]):
            return None
        return list(self.source.chunks[0])

    @cached_property
    def steps(self) -> set:
        """The keys of all the tasks that make the pieces."""
        return set(self.tasks[0].__dask_graph__()) if is_lazy(self.source) else set()

    @cached_property
    def shuffles(self) -> set:
        """Those of them that belong to a shuffle, a sort or a merge."""
        parts = (key for key in self.steps if isinstance(key, tuple))
        return {key for key in parts if _SHUFFLE.match(key[0])}


def map_lazily(
    function: Callable[[Any, Any], Array],
    shared: Any,
    X: Any,
    template: Array,
    in_order: bool,
) -> Any:
    """Return the Dask array of ``function(shared, piece)``, typed like ``template``.

    ``shared`` is one task of the graph, so each worker receives it once. Results that
    need not be ``in_order`` may come from rows that Dask shuffles.
    """
    pieces = Pieces.of(X).as_computed()
    if in_order and pieces.shuffles:
        raise ValueError(
            "Dask shuffles, sorts or merges X anew each time that it is computed, so "
            "its scores could not be matched to its rows. First persist the frame, and "
            "then take X from it."
        )
    array = import_extra("dask.array", "dask")
    task, shared = delayed(function), delayed(shared)
    lengths: list = pieces.known_lengths or [np.nan] * len(pieces.tasks)
    results = [
        array.from_delayed(task(shared, piece), (n, *template.shape[1:]), meta=template)
        for piece, n in zip(pieces.tasks, lengths, strict=True)
    ]
    return array.concatenate(results)
