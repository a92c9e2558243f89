"""Which columns are combinations of others.

A Gram matrix squares the condition number, so it can only name suspects. What the other
columns leave of each is then computed from the rows, and compared with their rounding.
"""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from .._linalg.factor import MAX_MATRIX_WIDTH, Cholesky
from .._linalg.precision import EPS, THIRD_PRECISION, TINY
from .._linalg.rank import independent, null_vectors, without
from .._typing import Array
from .blocks import Block
from .columns import row_lengths
from .dataset import Dataset
from .rows import Rows, add

# A column is a suspect when the others leave less than this share of its square.
SUSPECT = THIRD_PRECISION / 8
# Under this share of the terms that cancelled, what is left has too few digits to fit.
USABLE = 2**8 * EPS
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
    usable, certain = max(USABLE, data.precision), max(_CERTAIN, 4 * data.precision)
    wild, null = _sentinels(data, candidates, gram, usable * magnitude)
    if len(wild):
        data, magnitude[wild] = data.mixed(wild, null), magnitude @ np.abs(null)
        gram = balanced_gram(data.rows, data.spread)
    while True:
        kept = independent(gram, order, SUSPECT)
        suspects = without(order, kept)
        null, left = _residuals(data.rows, data.spread, gram, kept, suspects)
        terms = magnitude @ np.abs(null)
        share = np.sqrt(np.maximum(left.diagonal(), 0)) / np.maximum(terms, TINY)
        unsure = (share > _ROUNDING) & (share < certain)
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


def _sentinels(
    data: Dataset, candidates: Array, gram: Array, rounding: Array
) -> tuple[Array, Array]:
    """Return the columns whose wild values others cancel, as a flag does, and how.

    A Hessian weighs rows whatever their lengths, so the balanced ``gram`` may not do.
    """
    columns, spread = data.columns, data.spread
    wildness = np.append(0, ~columns.two_valued * columns.range / spread)
    if (is_wild := wildness**2 > 1 / SUSPECT).any():
        gram = balanced_gram(data.rows, spread := np.full(len(spread), np.inf))
    # In a column that is mostly zero, a sentinel may be the typical other value.
    is_flag = np.append(True, columns.two_valued)
    flags = independent(gram, candidates[is_flag[candidates]], SUSPECT)
    others = gram[:, ~is_flag]
    explained = (others * Cholesky(gram, flags).solve(others)).sum(axis=0)
    is_wild[~is_flag] |= explained > (1 - SUSPECT) * gram.diagonal()[~is_flag]
    # With the wildest first, none takes on more of another than its own spread.
    wild = candidates[is_wild[candidates]]
    order = np.append(without(candidates, wild), wild[np.argsort(-wildness[wild])])
    kept = independent(gram, order, SUSPECT) if len(wild) else order
    if not len(wild := without(wild, kept)):
        return wild, np.empty(0)
    # Cancel them to the last digit, and leave the other rows' values as they are.
    parts = gram.diagonal()[:, None] * null_vectors(gram, kept, wild) ** 2
    kept = kept[(parts[kept] > SUSPECT * gram.diagonal()[wild]).any(axis=1)]
    null = _residuals(data.rows, spread, gram, kept, wild)[0]
    left = data.rows.reduce(partial(_residual_sums, data.spread, null))[1]
    real = independent(left, np.arange(len(left)), SUSPECT, (rounding @ abs(null)) ** 2)
    return wild[real], null[:, real]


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
    return Cholesky(data.grams[0] + data.grams[1], candidates).pivot > SUSPECT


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
    rows: Rows, spread: Array, gram: Array, kept: Array, suspects: Array
) -> tuple[Array, Array]:
    """Return what cancels each suspect, and the Gram matrix of what is left."""
    null = null_vectors(gram, kept, suspects)
    if not gram.diagonal()[suspects].any():
        return null, np.zeros((len(suspects),) * 2)
    cross, left = rows.reduce(partial(_residual_sums, spread, null))
    # One step of iterative refinement takes out the error of the Gram matrix.
    correction = Cholesky(gram, kept).solve(cross)
    lengths = np.sqrt(gram.diagonal())
    visible = np.abs(correction) * lengths[:, None] > _ROUNDING * (lengths @ abs(null))
    return null - correction * visible, left - cross.T @ correction


def balanced_gram(rows: Rows, spread: Array) -> Array:
    """Return the Gram matrix of rows of length 1, so that no outlier rules it.

    Lengths are in units of ``spread``. If that is infinite, no row is scaled.
    """
    return rows.reduce(lambda block: block.gram(_balance(spread, block)))


def _balance(spread: Array, block: Block) -> Array:
    factor = row_lengths(block.X, spread) ** -2.0
    factor[block.absent] = 0
    return factor


def _residual_sums(spread: Array, null: Array, block: Block) -> tuple[Array, Array]:
    """Return the products of the scores along ``null`` with rows and with scores."""

    def sums(rows: Block) -> tuple[Array, Array]:
        residuals = rows.scores(null)
        weighted = residuals * _balance(spread, rows)[:, None]
        return rows.moments(weighted), residuals.T @ weighted

    return reduce(add, map(sums, block.pieces(null.shape[1])))
