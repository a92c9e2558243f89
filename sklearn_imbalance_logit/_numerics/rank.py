"""Which columns are combinations of others."""

from functools import partial

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .blocks import Block
from .curvature import MAX_MATRIX_WIDTH, Factor, unit_scale
from .rows import Rows
from .survey import Survey, row_lengths
from .types import Array

# A column is redundant when the others leave less than this share of its square.
_REDUNDANT = 1e-11
# A subsample proves full rank only by a wide margin.
_PLAINLY_NEEDED = 1e-6


def balanced_gram(rows: Rows, spread: Array) -> Array:
    """Return the Gram matrix of the rows scaled to one length, so no outlier rules."""
    return rows.reduce(partial(_balanced_gram, spread))


def _balanced_gram(spread: Array, block: Block) -> Array:
    factor = row_lengths(block.X, spread) ** -2.0
    factor[block.absent] = 0
    return block.gram(factor)


def plainly_independent(gram: Array, free: Array) -> bool:
    """Say whether the ``free`` columns are far from any dependence."""
    factor = Factor(gram, free)
    return (
        not factor.singular
        and factor.lower.diagonal().min(initial=1) ** 2 > _PLAINLY_NEEDED
    )


def independent(gram: Array, order: Array) -> Array:
    """Return, sorted, the columns that are no combination of those earlier in order."""
    scale = unit_scale(gram.diagonal())[order]
    matrix = gram[np.ix_(order, order)] * scale * scale[:, None]
    return np.sort(order[_keep_in_order(matrix)[0]])


def _keep_in_order(matrix: Array) -> tuple[Array, Array]:
    """Return the columns kept and their Cholesky factor, halving where it fails."""
    size = len(matrix)
    if matrix.diagonal().max(initial=0) <= _REDUNDANT:
        return np.empty(0, dtype=int), np.empty((0, 0))
    lower, failed = lapack.dpotrf(matrix, lower=True)
    if not failed and lower.diagonal().min() ** 2 > _REDUNDANT:
        return np.arange(size), lower
    half = size // 2
    first, first_lower = _keep_in_order(matrix[:half, :half])
    link = matrix[first, half:]
    if len(first):
        link = solve_triangular(first_lower, link, lower=True, check_finite=False)
    second, second_lower = _keep_in_order(matrix[half:, half:] - link.T @ link)
    corner = np.zeros((len(first), len(second)))
    lower = np.block([[first_lower, corner], [link[:, second].T, second_lower]])
    return np.concatenate([first, half + second]), lower


def null_vectors(gram: Array, kept: Array, dropped: Array) -> Array:
    """Return a column for each dropped coordinate, along which no score changes."""
    whitener = Factor(gram, kept).whitener()
    vectors = -whitener @ (whitener.T @ gram[:, dropped])
    vectors[dropped, np.arange(len(dropped))] = 1
    sizes = np.abs(vectors) / unit_scale(gram.diagonal())[:, None]
    rounding = sizes < 1e-7 * np.sqrt(gram.diagonal()[dropped])
    rounding[dropped] = False
    vectors[rounding] = 0
    return vectors


def distinct(gram: Array) -> Array:
    """Return the intercept and the columns that are no constant and no repeat."""
    centered = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:] / gram[0, 0])
    varies = centered.diagonal() > _REDUNDANT * gram.diagonal()[1:]
    scale = unit_scale(centered.diagonal()) * varies
    twins = np.abs(centered * scale * scale[:, None]) > 1 - 1e-9
    repeats = np.tril(twins, -1).any(axis=1)
    return np.flatnonzero(np.concatenate([[True], varies & ~repeats]))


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
