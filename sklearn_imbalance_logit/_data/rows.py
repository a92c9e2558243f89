"""The one primitive of every fit: merge a function's results over row blocks."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from .._typing import Array, Matrix
from .blocks import Block, join

Result = TypeVar("Result")
Merge = Callable[[Any, Any], Any]

# Threads contend for the interpreter between blocks, so blocks are as large as the
# cache allows. Each is also small beside the data, since a pass may copy it.
_BLOCK_VALUES = (2**18, 2**19)
_BLOCK_SHARE = 32
# Blocks are merged in this many fixed groups, so sums do not depend on the threads.
_GROUPS = 8


def add(left: Any, right: Any) -> Any:
    """Add two results, which are numbers, arrays, lists or tuples of them."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    return left + right


def cut(X: Matrix, is_event: Array, weight: Array | None) -> list[Block]:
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
    return [
        Block(_slice(X, part), is_event[part], None if weight is None else weight[part])
        for part in parts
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
    shift: Array | None,
    blocks: Iterable[Block],
) -> Result:
    """Merge a function's results over blocks, in order."""
    # A trial step may overflow; the line search sees that and steps back.
    with np.errstate(all="ignore"):
        return functools.reduce(merge, (function(b.opened(shift)) for b in blocks))


class Rows(ABC):
    """Training data, wherever it lives."""

    n_rows: int
    n_columns: int
    shift: Array | None = None
    threads: Executor | None = None
    # Whether reading the rows costs more than any arithmetic on them.
    slow_to_read = False

    @abstractmethod
    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        """Make one pass over the data."""

    @abstractmethod
    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        """Return the same rows with every block replaced."""

    def shifted(self, shift: Array | None) -> Self:
        """Return the same rows, read as ``x - shift``."""
        rows = copy.copy(self)
        rows.shift = shift
        return rows

    def reweighted(self, factor: Callable[[Block], Array | float]) -> Self:
        """Return the same rows with their weights multiplied."""
        return self._transformed(functools.partial(_reweigh, factor, self.shift))

    def gather(self, choose: Callable[[Block], Array]) -> Block:
        """Collect a few rows of each block in memory."""
        pieces = self.reduce(lambda block: [block.take(choose(block))])
        return join(pieces)


def _reweigh(
    factor: Callable[[Block], Array | float], shift: Array | None, block: Block
) -> Block:
    weight = block.weights * factor(block.opened(shift))
    return Block(block.raw, block.is_event, weight)


class LocalRows(Rows):
    """Rows in this process, whose blocks are shared among threads."""

    def __init__(self, blocks: list[Block], threads: Executor | None = None) -> None:
        self.blocks = blocks
        self.threads = threads
        self.n_rows = sum(map(len, blocks))
        self.n_columns = blocks[0].raw.shape[1]

    @classmethod
    def of(cls, block: Block, threads: Executor | None = None) -> "LocalRows":
        """Return the rows of a block of any size."""
        blocks = cut(block.raw, block.is_event, block.weight)
        return cls(blocks, threads).shifted(block.shift)

    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        work = functools.partial(fold, function, merge, self.shift)
        if len(self.blocks) < 3:
            return work(self.blocks)
        size = -(-len(self.blocks) // _GROUPS)
        groups = [self.blocks[i : i + size] for i in range(0, len(self.blocks), size)]
        results = self.threads.map(work, groups) if self.threads else map(work, groups)
        with np.errstate(all="ignore"):
            return functools.reduce(merge, results)

    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        rows = copy.copy(self)
        rows.blocks = self.reduce(lambda block: [transform(block)])
        return rows
