"""Dask collections as lists of tasks, whose rows come in the same order every time.

Left to itself, Dask plans each collection apart. Two columns of one frame are then
read in other partitions and shuffled twice, and a shuffle on disk orders its rows as
they happen to arrive. Here frames are planned together, and such a shuffle is made
stable, as Dask's other shuffles are.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._extras import import_extra
from .tasks import delayed

# Dask's names for the tasks that write a shuffle to disk, and for those that hold the
# result of any shuffle or join across partitions.
_DISK_WRITE = re.compile("shuffle-partition-")
_SHUFFLED = re.compile(
    "(disk|task|simple|p2p)shuffle-|hashjoinp2p-|inter-broadcastjoin"
)


@dataclass(frozen=True)
class Pieces:
    """A collection, its task for each piece of rows, and each shuffle's results."""

    source: Any
    tasks: list[Any]
    shuffles: dict[str, list[Any]]

    @property
    def known_lengths(self) -> list[int] | None:
        """The rows in each piece, or None if to count them would take a pass."""
        if isinstance(self.source, np.ndarray):
            return [len(self.source)]
        if is_frame(self.source) or np.isnan(self.source.shape[0]):
            return None
        return list(self.source.chunks[0])


def is_lazy(X: Any) -> bool:
    """Say whether ``X`` is a Dask collection, without importing Dask."""
    # Other libraries' containers, such as xarray's, have Dask's protocol as well.
    return hasattr(type(X), "__dask_graph__") and any(
        each.__module__.startswith("dask.") for each in type(X).__mro__
    )


def is_frame(X: Any) -> bool:
    """Say whether ``X`` is a Dask data frame, series or index."""
    return is_lazy(X) and hasattr(X, "divisions")


def split(*collections: Any) -> list[Pieces]:
    """Split collections by rows. An array in memory is one piece."""
    frames = list(filter(is_frame, collections))
    if any(is_lazy(each) and not is_frame(each) for each in collections):
        # An array was planned when it was made from its frame. Plan likewise.
        planned = [frame.optimize(fuse=False) for frame in frames]
    else:
        planned = _plan_together(frames)
    return [_pieces(planned.pop(0) if is_frame(each) else each) for each in collections]


def _plan_together(frames: list[Any]) -> list[Any]:
    """Drop the columns that no frame needs, and keep their common steps common."""
    if len(frames) < 2:
        return [frame.simplify() for frame in frames]
    # This step never runs: it only shows the optimiser all that is needed.
    joint = frames[0].map_partitions(
        zip, *frames[1:], meta=(None, object), clear_divisions=True
    )
    collect = import_extra("dask.dataframe.dask_expr", "dask").new_collection
    return list(map(collect, joint.simplify().expr.dependencies()))


def _pieces(source: Any) -> Pieces:
    if not is_lazy(source):
        return Pieces(source, [delayed(source)], {})
    if not is_frame(source) and source.ndim == 2:
        source = source.rechunk({1: -1})
    # Fusing tasks would give each collection its own copy of a step that they share.
    tasks = list(np.ravel(np.array(source.to_delayed(optimize_graph=False), object)))
    graph = dict(tasks[0].dask)
    shuffles = _steps(graph, _SHUFFLED)
    if not shuffles:
        return Pieces(source, tasks, {})
    for writes in _steps(graph, _DISK_WRITE).values():
        for earlier, later in pairwise(writes):
            graph[later] = (_after, earlier, graph[later])
    results = {name: _tasks(graph, keys) for name, keys in shuffles.items()}
    return Pieces(source, _tasks(graph, [task.key for task in tasks]), results)


def _steps(graph: dict, name: re.Pattern) -> dict[str, list[tuple]]:
    """Return the keys of each step of a given name, in order of partition."""
    steps = defaultdict(list)
    for key in graph:
        if isinstance(key, tuple) and name.match(key[0]):
            steps[key[0]].append(key)
    return {step: sorted(keys) for step, keys in steps.items()}


def _after(earlier: None, result: Any) -> Any:
    return result


def _tasks(graph: dict, keys: list[tuple]) -> list[Any]:
    layer = f"stable-{keys[0][0]}"
    layers = import_extra("dask.highlevelgraph", "dask").HighLevelGraph
    whole = layers.from_collections(layer, graph)
    task = import_extra("dask.delayed", "dask").Delayed
    return [task(key, whole, layer=layer) for key in keys]
