"""Which columns are combinations of others.

A Gram matrix squares the condition number, so it can only name suspects. What the other
columns leave of each is then computed from the rows, and compared with their rounding.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._linalg.factor import MAX_MATRIX_WIDTH, Factor
from .._linalg.precision import EPS, TINY
from .._linalg.rank import independent, null_vectors, without
from .._typing import Array
from .balance import SUSPECT, USABLE, balanced_gram, residual_sums
from .dataset import Dataset
from .sentinels import shared_wild_values

# What is left of a suspect, over the size of the terms that cancelled. The first is the
# rounding of a few sums. Under the second it may still be the rounding of values that
# were centred or printed.
_ROUNDING, _CERTAIN = 2**4 * EPS, 2**16 * EPS
_NONE = np.empty(0, dtype=np.intp)


@dataclass(frozen=True)
class Basis:
    """The coordinates that are not redundant.

    Attributes
    ----------
    data : the rows, in coordinates in which the kept columns are well conditioned.
    null : a column for each aliased coordinate, along which no score changes.
    doubtful : coordinates that are too near rounding to tell if they are redundant.
    """

    data: Dataset
    kept: Array
    aliased: Array
    null: Array
    doubtful: Array


def find_basis(data: Dataset, candidates: Array) -> Basis:
    """Set aside the candidates that are redundant to working precision.

    Of columns that depend on each other the last gives way, except that among
    two-valued ones it is the level with most rows of those with both classes, which
    an unseen level is best scored as. Data too wide for a Gram matrix lose only
    their constant columns.
    """
    size = data.rows.n_columns + 1
    if size > MAX_MATRIX_WIDTH + 1 or _plainly_independent(data, candidates):
        kept = _varying(data, candidates) if size > MAX_MATRIX_WIDTH + 1 else candidates
        return Basis(data, kept, without(candidates, kept), np.empty((size, 0)), _NONE)
    gram = balanced_gram(data.rows, data.spread)
    order, doubtful = _by_preference(data, candidates), _NONE
    magnitude = _raw_lengths(gram, data.rows.coordinates.shift)
    usable = max(USABLE, data.precision)
    wild, null = shared_wild_values(data, candidates, gram, magnitude)
    if len(wild):
        data, magnitude[wild] = data.mixed(wild, null), magnitude @ np.abs(null)
        gram = balanced_gram(data.rows, data.spread)
    while True:
        kept = independent(gram, order, SUSPECT)
        suspects = without(order, kept)
        null, left = _residuals(data, gram, kept, suspects)
        terms = magnitude @ np.abs(null)
        share = np.sqrt(np.maximum(left.diagonal(), 0)) / np.maximum(terms, TINY)
        unsure = (share > _ROUNDING) & (share < max(_CERTAIN, 4 * data.precision))
        doubtful = np.union1d(doubtful, suspects[unsure])
        real = independent(left, np.arange(len(left)), SUSPECT, (usable * terms) ** 2)
        if not len(real):
            return Basis(
                data, kept, np.sort(suspects), null[:, np.argsort(suspects)], doubtful
            )
        data = data.mixed(suspects[real], null[:, real])
        magnitude[suspects[real]] = terms[real]
        order = np.concatenate([kept, suspects[real], np.delete(suspects, real)])
        gram = balanced_gram(data.rows, data.spread)


def well_conditioned(data: Dataset, candidates: Array) -> Dataset:
    """Mix out the redundant columns too, for a penalised fit that keeps them all."""
    basis = find_basis(data, candidates)
    return (
        basis.data.mixed(basis.aliased, basis.null) if basis.null.size else basis.data
    )


def resolved_columns(data: Dataset, candidates: Array) -> tuple[Array, Array | None]:
    """Return the candidates that a subset of the rows determines, in its coordinates.

    The Gram matrix is returned too, if it was needed.
    """
    if data.rows.n_columns > MAX_MATRIX_WIDTH:
        return _varying(data, candidates), None
    mixing = data.rows.coordinates.mixing
    if mixing is None and _plainly_independent(data, candidates):
        return candidates, None
    gram = balanced_gram(data.rows, data.spread)
    if mixing is None:
        return independent(gram, candidates), gram
    # A mixed column has the rounding of the terms that cancelled in it.
    terms = np.sqrt(gram.diagonal()) @ abs(mixing)
    is_mixed = data.rows.coordinates.is_mixed[candidates]
    order = candidates[np.argsort(is_mixed, kind="stable")]
    return independent(gram, order, floor=(USABLE * terms) ** 2), gram


def _varying(data: Dataset, candidates: Array) -> Array:
    return candidates[np.append(True, data.columns.range > 0)[candidates]]


def _plainly_independent(data: Dataset, candidates: Array) -> bool:
    """Say whether a subsample already shows full rank by a wide margin."""
    return Factor(data.grams[0] + data.grams[1], candidates).pivot > SUSPECT


def _by_preference(data: Dataset, candidates: Array) -> Array:
    """Order the coordinates so that those which should give way come last."""
    if data.in_order:
        return candidates
    columns = data.columns
    span = np.where(columns.range > 0, columns.range, 1)
    sums = data.rows.reduce(lambda block: block.moments(block.weights))
    share = (sums[1:] / sums[0] - columns.low.min(axis=0)) / span
    # A level that lacks a class is no reference, however many rows it has.
    share += columns.high[0] == columns.high[1]
    rank = np.concatenate([[-1], np.where(columns.two_valued, share.round(9), -1)])
    return candidates[np.argsort(rank[candidates], kind="stable")]


def _raw_lengths(gram: Array, shift: Array | None) -> Array:
    """Bound each column's length before its shift, which is what sets its rounding."""
    lengths = np.sqrt(gram.diagonal())
    if shift is not None:
        lengths[1:] += np.abs(shift) * lengths[0]
    return lengths


def _residuals(
    data: Dataset, gram: Array, kept: Array, suspects: Array
) -> tuple[Array, Array]:
    """Return what cancels each suspect, and the Gram matrix of what is left."""
    null = null_vectors(gram, kept, suspects)
    if not gram.diagonal()[suspects].any():
        return null, np.zeros((len(suspects),) * 2)
    cross, left = data.rows.reduce(partial(residual_sums, data.spread, null))
    # One step of iterative refinement takes out the error of the Gram matrix.
    correction = Factor(gram, kept).solve(cross)
    lengths = np.sqrt(gram.diagonal())
    visible = np.abs(correction) * lengths[:, None] > _ROUNDING * (lengths @ abs(null))
    return null - correction * visible, left - cross.T @ correction
