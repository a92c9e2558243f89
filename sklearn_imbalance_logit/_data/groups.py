"""Sums within groups of rows, which may span blocks."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._linalg.matrices import dense
from .._typing import Array, Matrix
from .blocks import Block


def membership(groups: Array) -> tuple[Array, Matrix]:
    """Return the sorted groups, and the sparse array that sums the rows of each."""
    order = np.argsort(groups, kind="stable")
    ranked = groups[order]
    starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1])[: len(ranked)])
    parts = np.ones(len(order)), order, np.append(starts, len(order))
    return ranked[starts], sparse.csr_array(parts, shape=(len(starts), len(order)))


@dataclass(frozen=True)
class GroupSums:
    """Pieces of a table with a row for each group. A group may be in several pieces."""

    groups: tuple[Array, ...]
    sums: tuple[Array, ...]

    @classmethod
    def of(cls, block: Block, weights: Array, factor: Array) -> "GroupSums":
        """Sum ``weights``, and then ``factor * [1, x]``."""
        assert block.groups is not None
        groups, members = membership(block.groups)
        sums = np.empty((len(groups), block.X.shape[1] + 2))
        sums[:, 0], sums[:, 1] = members @ weights, members @ factor
        members.data = factor[members.indices]
        sums[:, 2:] = dense(members @ block.X)
        return cls((groups,), (sums,))

    def __add__(self, other: "GroupSums") -> "GroupSums":
        both = GroupSums(self.groups + other.groups, self.sums + other.sums)
        # Merging only when the table may have grown fourfold keeps the work linear.
        sizes = list(map(len, both.groups))
        if sum(sizes) < 4 * max(sizes):
            return both
        groups, sums = both.table()
        return GroupSums((groups,), (sums,))

    def table(self) -> tuple[Array, Array]:
        """Return the sorted groups, and their sums."""
        if len(self.groups) == 1:
            return self.groups[0], self.sums[0]
        groups, sums = np.concatenate(self.groups), np.concatenate(self.sums)
        if (groups[1:] > groups[:-1]).all():
            return groups, sums
        groups, members = membership(groups)
        return groups, members @ sums
