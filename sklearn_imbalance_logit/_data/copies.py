"""Identical rows, and the weight that leave-one-out takes away with each.

A row that is left out must not be vouched for by its own copies, so identical rows of
one class leave together. Among discrete columns, though, rows are identical by chance,
and a level that left whole would say nothing of its own slope. Chance shows itself in
events that are identical to rows of the majority. If the share ``s`` of them are, then
of identical rows with the weight ``w`` the part ``w**(1 - s)`` leaves. Rows that occur
under both labels leave one at a time.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .._linalg.matrices import product_slices
from .._typing import Array, Matrix
from .blocks import Block
from .groups import GroupSums
from .rows import Rows

# Of more rows than this, only those that are identical to an event are counted.
_MOST_COUNTED = 2**22
# No more of a class leaves at once than in four-fold cross-validation.
_LARGEST_SHARE = 0.25
# Rows also recur in earnest, and will again when they are scored. But copying leaves
# few rows single. So no more leave at once than this, over the share of single rows.
_COPIES_AMONG_SINGLES = 2.0
_HALF = np.uint64(32)
# The multipliers of the SplitMix64 generator.
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], "u8")


def row_keys(X: Matrix) -> Array:
    """Return a hash of each row's values, the same for any type and layout."""
    if sparse.issparse(X):
        totals = np.zeros(X.nnz + 1, dtype=np.uint64)
        np.cumsum(_bits(X.data) * _multipliers(X.indices), out=totals[1:])
        return np.diff(totals[X.indptr])
    multipliers = _multipliers(np.arange(X.shape[1]))
    parts = product_slices(*X.shape)
    return np.concatenate([_bits(X[part]).dot(multipliers) for part in parts])


def _bits(values: Array) -> Array:
    """Fold each value's high bits into its low ones. Zero of either sign stays zero."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    bits ^= bits >> _HALF
    return bits


def _multipliers(columns: Array) -> Array:
    mixed = columns.astype(np.uint64) + np.uint64(1)
    for mixer in _MIXERS:
        mixed *= mixer
        mixed ^= mixed >> _HALF
    return mixed | np.uint64(1)


@dataclass(frozen=True)
class Copies:
    """The weight of each class, majority first, at each of some sorted row ``keys``.

    ``chance`` is the share of the events that are identical to a majority row.
    ``most`` is the number of each class's copies that may leave at once.
    ``totals`` are the classes' weights, which count rows if they are ``frequency``.
    """

    keys: Array
    weights: Array
    chance: float
    most: Array
    totals: Array
    frequency: bool

    def leaving(self, block: Block) -> Array:
        """Return the weight that leaves with each row, from its raw values."""
        keys, label = row_keys(block.raw), block.is_event.view(np.int8)
        place = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        known = self.keys[place] == keys
        weights = np.where(block.weights > 0, block.weights, 1)
        own = np.minimum(weights, 1) if self.frequency else weights
        together = np.where(known, self.weights[place, label], weights)
        pure = ~known | (self.weights[place, 1 - label] == 0)
        leaving = own * (together / own) ** ((1 - self.chance) * pure)
        return np.maximum(
            np.minimum(
                leaving,
                np.minimum(self.most[label] * own, _LARGEST_SHARE * self.totals[label]),
            ),
            own,
        )


def find_copies(rows: Rows, totals: Array, frequency: bool) -> Copies | None:
    """Count identical rows. None if every row would leave alone and whole."""
    watched = None
    if rows.n_rows > _MOST_COUNTED:
        watched = np.unique(np.concatenate(rows.reduce(_of_events)[0]))
    keys, sums = rows.reduce(partial(_counts, watched)).table()
    weights, counts = sums[:, :2], sums[:, 2]
    kept = (counts > 1) | (frequency & (weights.sum(axis=1) > 1))
    if not kept.any():
        return None
    chance = weights[weights[:, 0] > 0, 1].sum() / weights[:, 1].sum()
    distinct = np.maximum(np.count_nonzero(weights, axis=0), 1)
    single = np.count_nonzero(weights[~kept], axis=0) / distinct
    with np.errstate(divide="ignore"):
        most = _COPIES_AMONG_SINGLES / single
    return Copies(keys[kept], weights[kept], float(chance), most, totals, frequency)


def count_event_clusters(rows: Rows) -> int:
    """Return the number of distinct events or, if fewer, of groups that hold any."""
    keys, groups = rows.reduce(_of_events)
    return min(len(np.unique(np.concatenate(each))) for each in (keys, groups or keys))


def _of_events(block: Block) -> tuple[list[Array], list[Array]]:
    events = block.present(True)
    groups = [] if block.groups is None else [block.groups[events]]
    return [row_keys(block.raw[events])], groups


def _counts(watched: Array | None, block: Block) -> GroupSums:
    """Sum each class's weight, and the number of rows, for each distinct row."""
    keys, weights = row_keys(block.raw), block.weights
    counted = weights > 0
    if watched is not None:
        counted &= np.isin(keys, watched)
    keys, cell = np.unique(keys[counted], return_inverse=True)
    places = 2 * cell + block.is_event[counted]
    sums = np.bincount(places, weights[counted], 2 * len(keys)).reshape(-1, 2)
    return GroupSums((keys,), (np.column_stack([sums, np.bincount(cell)]),))


def unit_weights(rows: Rows) -> Array:
    """Return what counts as one row of each class: the mean weight that is left out."""
    weights, counts = rows.reduce(_weights_and_counts)
    return weights / counts


def _weights_and_counts(block: Block) -> Array:
    label = block.is_event.view(np.int8)
    return np.array([np.bincount(label, v, 2) for v in (block.weights, block.turns)])
