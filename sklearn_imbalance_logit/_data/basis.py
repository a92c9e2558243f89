"""Which columns are combinations of others."""

from functools import partial

import numpy as np

from .._linalg.factor import MAX_MATRIX_WIDTH
from .._linalg.rank import independent, plainly_independent
from .._typing import Array
from .blocks import Block
from .columns import row_lengths
from .dataset import Survey
from .rows import Rows


def balanced_gram(rows: Rows, spread: Array) -> Array:
    """Return the Gram matrix of the rows scaled to one length, so no outlier rules."""
    return rows.reduce(partial(_balanced_gram, spread))


def _balanced_gram(spread: Array, block: Block) -> Array:
    factor = row_lengths(block.X, spread) ** -2.0
    factor[block.absent] = 0
    return block.gram(factor)


def find_basis(data: Survey, candidates: Array) -> tuple[Array, Array | None]:
    """Return the non-redundant coordinates, and the Gram matrix if it was needed.

    Of columns that depend on each other the last is dropped, except that among
    two-valued ones it is the level with most events: the best reference. Data too
    wide for a Gram matrix lose only their constant columns.
    """
    if data.rows.n_columns > MAX_MATRIX_WIDTH:
        varies = np.concatenate([[True], data.columns.range > 0])
        return candidates[varies[candidates]], None
    if _sample_has_full_rank(data, candidates):
        return candidates, None
    gram = balanced_gram(data.rows, data.spread)
    kept = independent(gram, candidates)
    if len(kept) == len(candidates):
        return kept, gram
    columns = data.columns
    span = np.where(columns.range > 0, columns.range, 1)
    share = (data.event_mean - columns.low.min(axis=0)) / span
    # A level that the majority lacks is no reference, however many events it has.
    share *= columns.high[0] >= columns.high[1]
    rank = np.concatenate([[-1], np.where(columns.two_valued, share.round(9), -1)])
    order = candidates[np.argsort(rank[candidates], kind="stable")]
    return independent(gram, order), gram


def _sample_has_full_rank(data: Survey, free: Array) -> bool:
    pilot = data.pilot
    if len(pilot) > len(free) and plainly_independent(pilot.gram(pilot.weights), free):
        return True
    return plainly_independent(data.grams.sum(axis=0), free)
