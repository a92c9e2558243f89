"""Cut Dask collections at the same rows, if their rows can be paired by position.

A shuffle, and so a sort or a merge, may order its rows anew each time that it runs. So
two collections are paired only if they have the very same shuffles, which then run
once for both, as columns of one frame do.
"""

from typing import Any, NamedTuple

import numpy as np

from .._extras import import_extra
from .._linalg.matrices import stack
from .pieces import Pieces, is_frame, is_lazy
from .tasks import compute, map_pieces, recut


class Partitions:
    """Features and any number of named columns, as tasks that hold the same rows.

    A column may be lazy or in memory. None or a scalar is repeated for every piece.
    """

    def __init__(self, X: Any, **columns: Any) -> None:
        named = {
            name: Pieces.of(column if is_lazy(column) else np.asarray(column))
            for name, column in columns.items()
            if not (column is None or np.isscalar(column))
        }
        everything = _planned([Pieces.of(X), *named.values()])
        found = compute([_outlines(each) for each in everything])
        outlines = [[_Outline(*each) for each in some] for some in found]
        features, *others = map(_Measured, everything, outlines)
        self.features, wanted = features.pieces.tasks, features.lengths
        self.columns = {name: [each] * len(wanted) for name, each in columns.items()}
        for name, column in zip(named, others, strict=True):
            _check_paired(features, column, name)
            tasks, own = column.pieces.tasks, column.lengths
            self.columns[name] = list(
                tasks if own == wanted else recut(tasks, own, wanted)
            )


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


def _planned(everything: list[Pieces]) -> list[Pieces]:
    """Optimise each collection, as far as that keeps their rows together."""
    lazy = [each.source for each in everything if is_lazy(each.source)]
    # An array was optimised when it was made from its frame. Plan likewise.
    if len(lazy) == 1 or not all(map(is_frame, lazy)):
        return [each.as_computed() for each in everything]
    if any(each.shuffles for each in everything):
        return everything
    return [each.projected() for each in everything]


class _Outline(NamedTuple):
    """A piece's length, and its index's hashes with and without regard to order."""

    length: int
    increasing: bool = False
    index_set: int | None = None
    index_order: int | None = None


def _outlines(pieces: Pieces) -> list:
    if pieces.known_lengths is None:
        return map_pieces(_outline, pieces.tasks)
    return [(length,) for length in pieces.known_lengths]


def _outline(piece: Any) -> tuple:
    """Return the fields of its ``_Outline`` that are known."""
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


class _Measured(NamedTuple):
    pieces: Pieces
    outlines: list[_Outline]

    @property
    def lengths(self) -> list[int]:
        return [outline.length for outline in self.outlines]

    @property
    def has_fixed_order(self) -> bool:
        """A sorted index without ties settles it, however the rows were moved."""
        known = getattr(self.pieces.source, "known_divisions", False)
        return not self.pieces.shuffles or (
            known and all(o.increasing for o in self.outlines)
        )


def _check_paired(X: _Measured, column: _Measured, name: str) -> None:
    if sum(column.lengths) != sum(X.lengths):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {sum(X.lengths)} rows and {name} has {sum(column.lengths)}."
        )
    if obstacle := _obstacle(X, column):
        raise ValueError(
            f"The rows of X cannot be paired with those of {name}: {obstacle}. "
            f"Pass X and {name} as columns of one Dask data frame, not as arrays, "
            "or persist that frame before you take them from it."
        )


def _obstacle(X: _Measured, column: _Measured) -> str | None:
    indexes = zip(X.outlines, column.outlines, strict=False)
    if any(
        first.index_set == second.index_set and first.index_order != second.index_order
        for first, second in indexes
    ):
        return "they have the same index in different orders"
    alike = X.pieces.shuffles == column.pieces.shuffles
    if not (alike or (X.has_fixed_order and column.has_fixed_order)):
        return "Dask shuffles, sorts or merges them separately"
    if not (_share_steps(X.pieces, column.pieces) or _is_repeatable(column.pieces)):
        return "the order changes each time that they are computed"
    return None


def _share_steps(X: Pieces, column: Pieces) -> bool:
    """Say whether a step that reorders both at random would run once for the two."""
    if is_frame(X.source) or is_frame(column.source):
        return is_frame(X.source) and is_frame(column.source)
    return not X.steps.isdisjoint(column.steps)


def _is_repeatable(column: Pieces) -> bool:
    if not is_lazy(column.source):
        return True
    digests = map_pieces(import_extra("dask.base", "dask").tokenize, column.tasks)
    return compute(digests) == compute(digests)
