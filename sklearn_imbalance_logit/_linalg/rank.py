"""The rank and null space of a Gram matrix."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._typing import Array
from .factor import Factor, unit_scale

# A column is redundant when the others leave less than this share of its square.
_REDUNDANT = 1e-11
# A subsample proves full rank only by a wide margin.
_PLAINLY_NEEDED = 1e-6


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
