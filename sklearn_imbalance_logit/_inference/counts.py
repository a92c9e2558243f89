"""How many events and rows each indicator column marks, and which form factors."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._typing import Array, Matrix

# Two flags are levels of one factor if this many rows should have had both, and none
# has. Chance does that once in 20,000 times. A rare flag joins them at once in 20.
_EVIDENT, _LIKELY = 10.0, 3.0


def indicator_counts(data: Dataset) -> tuple[Array, Array]:
    """Return the events above the rows for each column; NaN unless it is 0/1.

    A frequency weight counts as that many rows, and a sampling weight as one. Also
    returns ``find_factors`` for all the columns.
    """
    width = data.rows.n_columns
    counts, factors = np.full((2, width), np.nan), np.arange(width, dtype=float)
    index = np.flatnonzero(is_indicator(data.pilot.raw))
    if len(index):
        others, events, both = data.rows.reduce(
            partial(_block_counts, index, data.frequency)
        )
        counts[:, index] = np.where(others, np.nan, [events, both[0, 1:].round(6)])
        kept = np.flatnonzero(~others)
        factors[index[kept]] = width + find_factors(
            both[1:, 1:][np.ix_(kept, kept)], both[0, 0]
        )
    return counts, factors


def find_factors(both: Array, n_rows: float) -> Array:
    """Number some flags, alike if they exclude each other too often for chance.

    ``both`` counts the rows that have each pair of them. Flags whose exclusions form
    no factor get minus infinity.
    """
    counts = both.diagonal()
    evident = (both == 0) & (np.outer(counts, counts) > _EVIDENT * n_rows)
    if not evident.any():
        return np.arange(len(both))
    factors = connected_components(evident)[1]
    for factor in np.flatnonzero(np.bincount(factors) > 1):
        for other in np.flatnonzero(np.bincount(factors)[factors] == 1):
            inside = factors == factor
            expected = counts[other] * counts[inside].sum() / n_rows
            if expected > _LIKELY and not both[other, inside].any():
                factors[other] = factor
    # Flags that are linked only through others are tied in some other way.
    overlap = (
        (factors[:, None] == factors) & (both > 0) & ~np.eye(len(both), dtype=bool)
    )
    return np.where(np.isin(factors, factors[overlap.any(axis=0)]), -np.inf, factors)


def is_indicator(X: Matrix) -> Array:
    """Say which columns hold nothing but 0 and 1."""
    if not sparse.issparse(X):
        return ((X == 0) | (X == 1)).all(axis=0)
    others = X.indices[(X.data != 0) & (X.data != 1)]
    return np.bincount(others, minlength=X.shape[1]) == 0


def _block_counts(index: Array, frequency: bool, block: Block) -> tuple[Array, ...]:
    block = block.take(block.weights > 0) if block.absent.size else block
    weights, flags = (
        block.weights if frequency else np.ones(len(block)),
        Block(block.raw[:, index]),
    )
    events = weights[block.events] @ flags.raw[block.events]
    return ~is_indicator(flags.raw), events, flags.gram(weights)
