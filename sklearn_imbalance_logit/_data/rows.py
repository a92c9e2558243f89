"""The one primitive of every fit: merge a function's results over row blocks."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import chain, pairwise, starmap
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from .._linalg.matrices import sparing_product, with_ones
from .._typing import Array, Map, Matrix
from .blocks import Block, join
from .coordinates import RAW, Coordinates

Result = TypeVar("Result")
Merge = Callable[[Any, Any], Any]

# Threads contend for the interpreter between blocks, so blocks are as large as the
# cache allows. Each is also small beside the data, since a pass may copy it.
_BLOCK_VALUES = (2**18, 2**19)
_BLOCK_SHARE = 32
# Blocks are merged in this many fixed groups, so sums do not depend on the threads.
_GROUPS = 8
_FETCHED_VALUES = 2**23


def add(left: Any, right: Any) -> Any:
    """Add two results, which are numbers, arrays, lists or tuples of them."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    return left + right


def cut(
    X: Matrix,
    is_event: Array | None = None,
    weight: Array | None = None,
    groups: Array | None = None,
    leaving: Array | None = None,
) -> list[Block]:
    """Cut data into cache-sized blocks. Dense blocks are views."""
    n_rows, n_columns = X.shape
    least, most = _BLOCK_VALUES
    values = min(max(X.size // _BLOCK_SHARE, least), most)
    values //= 1 if X.dtype == np.float64 else 2
    # A block must also be tall enough to repay merging its d x d sums.
    if sparse.issparse(X):
        values = max(least, min(3 * n_columns**2, 4 * most), 4 * n_columns)
        size = max(1, values * n_rows // max(X.nnz + n_rows, 1))
    else:
        size = max(values // n_columns, min(2048, 2**21 // n_columns), 1)
    if X.size <= most:
        size = max(n_rows, 1)
    parts = (slice(start, start + size) for start in range(0, max(n_rows, 1), size))

    def of(column: Array | None, part: slice) -> Array | None:
        return None if column is None else column[part]

    return [
        Block(
            _slice(X, p),
            of(is_event, p),
            of(weight, p),
            of(groups, p),
            RAW,
            of(leaving, p),
        )
        for p in parts
    ]


def _slice(X: Matrix, part: slice) -> Matrix:
    if not sparse.issparse(X):
        return X[part]
    pointers = X.indptr[part.start : part.stop + 1]
    stored = slice(pointers[0], pointers[-1])
    values = X.data[stored].astype(np.float64), X.indices[stored].copy()
    shape = len(pointers) - 1, X.shape[1]
    piece = sparse.csr_array((*values, pointers - pointers[0]), shape=shape)
    piece.sum_duplicates()
    return piece


def fold(
    function: Callable[[Block], Result],
    merge: Merge,
    coordinates: Coordinates,
    blocks: Iterable[Block],
) -> Result:
    """Merge a function's results over blocks, in order."""
    # A trial step may overflow; the line search sees that and steps back.
    with np.errstate(all="ignore"):
        opened = (block.opened(coordinates) for block in blocks)
        return functools.reduce(merge, map(function, opened))


def fold_in_groups(
    work: Callable[[list], Result], merge: Merge, items: list, threads: Map
) -> Result:
    """Share a fold among threads."""
    if len(items) < 3:
        return work(items)
    count = min(len(items), _GROUPS)
    ends = [len(items) * i // count for i in range(count + 1)]
    results = threads(work, [items[start:stop] for start, stop in pairwise(ends)])
    with np.errstate(all="ignore"):
        return functools.reduce(merge, results)


class Rows(ABC):
    """Training data, wherever it lives."""

    n_rows: int
    n_columns: int
    coordinates: Coordinates = RAW
    threads: Map = map
    # Whether reading the rows costs more than any arithmetic on them.
    slow_to_read = False

    @abstractmethod
    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        """Make one pass over the data."""

    @abstractmethod
    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        """Return the same rows with every block replaced."""

    def read_in(self, coordinates: Coordinates) -> Self:
        """Return the same rows in other coordinates."""
        rows = copy.copy(self)
        rows.coordinates = coordinates
        return rows

    def reweighted(self, factor: Callable[[Block], Array | float]) -> Self:
        """Return the same rows with their weights multiplied."""
        return self._transformed(functools.partial(_reweigh, factor, self.coordinates))

    def left_out_by(self, leaving: Callable[[Block], Array]) -> Self:
        """Return the same rows with the weights that leave with them."""
        return self._transformed(lambda block: block.left_out_by(leaving(block)))

    def mapped(self, directions: Matrix) -> "Rows":
        """Return the rows' scores along some directions, as the columns of new rows."""
        project = functools.partial(_project, directions)
        return self.with_columns(project, directions.shape[1])

    def with_columns(self, columns: Callable[[Matrix], Matrix], width: int) -> "Rows":
        """Return the same rows with ``width`` new columns, made from their present."""
        rows = self._transformed(functools.partial(_recast, columns, self.coordinates))
        rows.n_columns = width
        return rows.read_in(RAW)

    def subset(self, choose: Callable[[Block], Array]) -> Self:
        """Return the chosen rows of each block. ``n_rows`` may overstate them."""
        return self._transformed(functools.partial(_take, choose, self.coordinates))

    def gather(self, choose: Callable[[Block], Array]) -> Block:
        """Collect a few rows of each block in memory."""
        pieces = self.reduce(lambda block: [block.take(choose(block))])
        return join(pieces)

    def at_hand(self, n_values: float) -> "Rows":
        """Fetch rows that are slow to read once, if they store few enough values."""
        if not self.slow_to_read or n_values > _FETCHED_VALUES:
            return self
        block = self.gather(lambda block: np.flatnonzero(block.weights))
        return LocalRows.of(block, self.threads)


def _reweigh(
    factor: Callable[[Block], Array | float], coordinates: Coordinates, block: Block
) -> Block:
    return block.reweighted(block.weights * factor(block.opened(coordinates)))


def _take(
    choose: Callable[[Block], Array], coordinates: Coordinates, block: Block
) -> Block:
    return block.take(choose(block.opened(coordinates)))


def _recast(
    columns: Callable[[Matrix], Matrix], coordinates: Coordinates, block: Block
) -> Block:
    return block.with_columns(columns(block.opened(coordinates).X))


def _project(directions: Matrix, X: Matrix) -> Matrix:
    return sparing_product(with_ones(X), directions)


class LocalRows(Rows):
    """Rows in this process, whose blocks are shared among threads."""

    def __init__(self, blocks: list[Block], threads: Map = map) -> None:
        self.blocks = blocks
        self.threads = threads
        self.n_rows = sum(map(len, blocks))
        self.n_columns = blocks[0].raw.shape[1]

    @classmethod
    def of(cls, block: Block, threads: Map = map) -> "LocalRows":
        """Return the rows of a block of any size."""
        blocks = cut(
            block.raw, block.is_event, block.weight, block.groups, block.leaving
        )
        return cls(blocks, threads).read_in(block.coordinates)

    def read_in(self, coordinates: Coordinates) -> Self:
        rows = super().read_in(coordinates)
        if len(rows.blocks) == 1:
            rows.blocks = [rows.blocks[0].opened(coordinates, keep=True)]
        return rows

    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        if len(self.blocks) == 1 and self.blocks[0].coordinates is self.coordinates:
            with np.errstate(all="ignore"):
                return function(self.blocks[0])
        work = functools.partial(fold, function, merge, self.coordinates)
        return fold_in_groups(work, merge, self.blocks, self.threads)

    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        rows = copy.copy(self)
        if len(self.blocks) == 1:
            rows.blocks = [self.reduce(transform)]
        else:
            # Only the raw rows are kept, and not a float64 copy of them.
            rows.blocks = self.reduce(lambda block: [transform(block).closed()])
        rows.n_rows = sum(map(len, rows.blocks))
        return rows


class StreamedRows(Rows):
    """Rows that are never all in memory: ``read`` makes their blocks on every pass.

    It is given each piece of some aligned ``columns``. With ``elsewhere``, that runs a
    function on every piece, and merges the results, where the pieces are.
    """

    def __init__(
        self,
        read: Callable[..., Iterable[Block]],
        columns: list[list[Any]],
        shape: tuple[int, int],
        elsewhere: Callable[..., Any] | None = None,
    ) -> None:
        self.read, self.columns, self.elsewhere = read, columns, elsewhere
        (self.n_rows, self.n_columns), self.slow_to_read = shape, elsewhere is not None

    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        work = functools.partial(fold, function, merge, self.coordinates)
        visit = functools.partial(_visit, work, self.read)
        if self.elsewhere is not None:
            return self.elsewhere(visit, merge, *self.columns)
        pieces = list(zip(*self.columns, strict=True))
        return fold_in_groups(
            lambda some: work(chain.from_iterable(starmap(self.read, some))),
            merge,
            pieces,
            self.threads,
        )

    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        rows, work = copy.copy(self), functools.partial(map, transform)
        rows.read = functools.partial(_visit, work, self.read)
        return rows


def _visit(work: Callable[[Any], Result], read: Callable, *pieces: Any) -> Result:
    return work(read(*pieces))
