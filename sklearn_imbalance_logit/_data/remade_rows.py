"""Rows whose columns are made anew on every pass, to save memory."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Self

from .blocks import Block
from .rows import Merge, Result, Rows, add, fold, fold_in_groups


class RemadeRows(Rows):
    """``make`` returns the block of each of some ``parts``."""

    def __init__(
        self,
        make: Callable[[slice], Block],
        parts: list[slice],
        n_rows: int,
        n_columns: int,
    ) -> None:
        self.make = make
        self.parts = parts
        self.n_rows = n_rows
        self.n_columns = n_columns

    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        def work(parts: list[slice]) -> Result:
            return fold(function, merge, self.coordinates, map(self.make, parts))

        return fold_in_groups(work, merge, self.parts, self.threads)

    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        rows = copy.copy(self)
        rows.make = partial(_after, transform, self.make)
        return rows


def _after(
    transform: Callable[[Block], Block], make: Callable[[slice], Block], part: slice
) -> Block:
    return transform(make(part))
