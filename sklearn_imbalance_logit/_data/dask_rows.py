"""Training rows that stay on Dask's workers."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

from .blocks import Block
from .rows import Merge, Result, Rows, add, fold
from .tasks import reduce_pieces

Reader = Callable[..., Iterable[Block]]


class DaskRows(Rows):
    """Pieces of aligned columns, which ``read`` turns into blocks on every pass."""

    slow_to_read = True

    def __init__(
        self, read: Reader, columns: list[list[Any]], n_rows: int, n_columns: int
    ) -> None:
        self.read = read
        self.columns = columns
        self.n_rows = n_rows
        self.n_columns = n_columns

    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        work = partial(fold, function, merge, self.coordinates)
        return reduce_pieces(partial(_visit, work, self.read), merge, *self.columns)

    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        rows = copy.copy(self)
        rows.read = partial(_visit, partial(map, transform), self.read)
        return rows


def _visit(work: Callable[[Any], Result], read: Reader, *pieces: Any) -> Result:
    return work(read(*pieces))
