"""Dask collections as a task for each piece of rows, and where those rows come from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from .._extras import import_extra
from .._typing import Array
from .tasks import delayed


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

    @property
    def known_lengths(self) -> list[int] | None:
        """The rows in each piece, or None if to count them would take a pass."""
        if isinstance(self.source, np.ndarray):
            return [len(self.source)]
        if is_frame(self.source) or np.isnan(self.source.shape[0]):
            return None
        return list(self.source.chunks[0])

    @cached_property
    def _needs(self) -> dict[Hashable, set]:
        graph = dict(self.tasks[0].__dask_graph__())
        return import_extra("dask.core", "dask").get_deps(graph)[0]

    @cached_property
    def owners(self) -> dict[Hashable, set[int]]:
        """The pieces to which each step leads, other than through one that all need.

        These steps go back to where rows are read, or else to where they are shuffled.
        """
        users = {task.key: {piece} for piece, task in enumerate(self.tasks)}
        ends, owners = {0, max(len(self.tasks) - 1, 1)}, {}
        for key in reversed(list(TopologicalSorter(self._needs).static_order())):
            if key in users and not ends <= users[key]:
                owners[key] = users[key]
                for needed in self._needs[key]:
                    users.setdefault(needed, set()).update(users[key])
        return owners

    @cached_property
    def is_shuffled(self) -> bool:
        """Whether no piece reads rows of its own, and two draw on the same inputs."""
        if not is_lazy(self.source):
            return False
        needs, owners = self._needs, self.owners
        # A step reads if it needs nothing, or only shared inputs such as an open file.
        stores = {key for key in needs if not needs[key]} - owners.keys()
        if any(needs[key] <= stores for key in owners):
            return False
        first, last = (
            self._inputs(task.key) for task in (self.tasks[0], self.tasks[-1])
        )
        return len(first & last) > 1

    def _inputs(self, key: Hashable) -> set:
        """Return the steps without needs of their own on which a step depends."""
        found, latest = set(), {key}
        while latest:
            found |= latest
            latest = set().union(*map(self._needs.__getitem__, latest)) - found
        return {each for each in found if not self._needs[each]}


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
    if in_order and Pieces.of(X).is_shuffled:
        raise ValueError(
            "Dask shuffles, sorts or merges X anew each time that it is computed, so "
            "its scores could not be matched to its rows. First persist the frame, and "
            "then take X from it."
        )
    array, pieces = import_extra("dask.array", "dask"), Pieces.of(X).projected()
    task, shared = delayed(function), delayed(shared)
    lengths: list = pieces.known_lengths or [np.nan] * len(pieces.tasks)
    results = [
        array.from_delayed(task(shared, piece), (n, *template.shape[1:]), meta=template)
        for piece, n in zip(pieces.tasks, lengths, strict=True)
    ]
    return array.concatenate(results)
