"""Whether the rows of Dask collections can be paired by position."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.pieces import Pieces, is_frame, is_lazy
from .._data.tasks import compute, map_pieces
from .._extras import import_extra


@dataclass(frozen=True)
class _Outline:
    """A piece's length, and its index's hashes with and without regard to order."""

    length: int
    increasing: bool = False
    index_set: int | None = None
    index_order: int | None = None


@dataclass(frozen=True)
class _Measured:
    pieces: Pieces
    outlines: list[_Outline]
    shuffle_lengths: list[list[int]]

    @property
    def sorted_without_ties(self) -> bool:
        """Whether the index alone settles the order, however the rows were moved."""
        known = getattr(self.pieces.source, "known_divisions", False)
        return known and all(outline.increasing for outline in self.outlines)


def paired_lengths(X: Pieces, columns: dict[str, Pieces]) -> list[list[int]]:
    """Check that each column's rows are in X's order. Return all pieces' lengths."""
    everything = [X, *columns.values()]
    plans = compute([_plan_measures(pieces) for pieces in everything])
    measured = [
        _Measured(pieces, [_Outline(*each) for each in outlines], sorted(shuffles))
        for pieces, (outlines, shuffles) in zip(everything, plans, strict=True)
    ]
    lengths = [[outline.length for outline in each.outlines] for each in measured]
    for name, column, own in zip(columns, measured[1:], lengths[1:], strict=True):
        if sum(own) != sum(lengths[0]):
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"X has {sum(lengths[0])} rows and {name} has {sum(own)}."
            )
        if obstacle := _obstacle(measured[0], column):
            raise ValueError(
                f"The rows of X cannot be paired with those of {name}: {obstacle}. "
                f"Pass X and {name} as columns of one Dask data frame, not as arrays, "
                "or persist that frame before you take them from it."
            )
    return lengths


def _plan_measures(pieces: Pieces) -> tuple[list, list]:
    shuffles = [map_pieces(len, tasks) for tasks in pieces.shuffles.values()]
    if pieces.known_lengths is None or shuffles:
        return map_pieces(_outline, pieces.tasks), shuffles
    return [(length,) for length in pieces.known_lengths], []


def _outline(piece: Any) -> tuple:
    length, index = piece.shape[0], getattr(piece, "index", None)
    if index is None:
        return (length,)
    increasing = index.is_monotonic_increasing and index.is_unique
    pandas = import_extra("pandas", "dask")
    if index.equals(pandas.RangeIndex(length)):
        # It may have been reset, and then says nothing of which rows these are.
        return length, increasing
    hashes = pandas.util.hash_pandas_object(index).to_numpy()
    return length, increasing, hashes.sum(), hashes @ np.arange(length, dtype=np.uint64)


def _obstacle(X: _Measured, column: _Measured) -> str | None:
    if not _shuffled_alike(X, column):
        return "Dask shuffles, sorts or merges them differently"
    if any(map(_permuted, X.outlines, column.outlines)):
        return "they have the same index in different orders"
    if not (_planned_together(X.pieces, column.pieces) or _repeatable(column.pieces)):
        return "the order changes each time that they are computed"
    return None


def _shuffled_alike(*pair: _Measured) -> bool:
    # Stable shuffles that deal the rows into equal shares leave them in one order.
    first, second = (each.shuffle_lengths for each in pair)
    if first == second:
        return True
    unsettled = [
        each for each in pair if each.shuffle_lengths and not each.sorted_without_ties
    ]
    if len(unsettled) != 1:
        return not unsettled
    # An array has lost its index, but went through the same sort as the series.
    return len(first) == len(second) and not is_frame(unsettled[0].pieces.source)


def _permuted(first: _Outline, second: _Outline) -> bool:
    same_rows = first.index_set == second.index_set
    return same_rows and first.index_order != second.index_order


def _planned_together(X: Pieces, column: Pieces) -> bool:
    """Say whether a step that reorders both at random would run once for the two."""
    pair = X.source, column.source
    if not all(map(is_lazy, pair)) or any(map(is_frame, pair)):
        return all(map(is_frame, pair))
    return not X.source.dask.layers.keys().isdisjoint(column.source.dask.layers)


def _repeatable(column: Pieces) -> bool:
    if not is_lazy(column.source):
        return True
    digests = map_pieces(import_extra("dask.base", "dask").tokenize, column.tasks)
    return compute(digests) == compute(digests)
