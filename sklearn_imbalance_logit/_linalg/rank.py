"""The rank and null space of a Gram matrix."""

import numpy as np
from scipy.linalg import lapack

from .._typing import Array, Matrix
from .factor import SMALLEST_PIVOT, Cholesky, unit_scale
from .precision import HALF_PRECISION, THIRD_PRECISION

# A Gram matrix cannot resolve a column of whose square the others leave less than this.
UNRESOLVED = 10 * SMALLEST_PIVOT
# A product with a null vector is rounding, if under this share of its terms' sizes.
CANCELLED = THIRD_PRECISION / 8


def independent(
    gram: Array, order: Array, share: float = UNRESOLVED, floor: Array | float = 0.0
) -> Array:
    """Return, sorted, the columns that are no combination of those earlier in order.

    The earlier ones must leave over ``share`` of a column's square, and over ``floor``.
    """
    scale = unit_scale(np.maximum(gram.diagonal(), floor / share))[order]
    matrix = gram[order][:, order] * scale * scale[:, None]
    return np.sort(order[_keep_in_order(matrix, share)[0]])


def _keep_in_order(matrix: Array, share: float) -> tuple[Array, Array]:
    """Return the columns kept and their Cholesky factor, halving where it fails."""
    size = len(matrix)
    usable = np.flatnonzero(matrix.diagonal() > share)
    if not len(usable):
        return usable, np.empty((0, 0))
    if len(usable) < size:
        kept, lower = _keep_in_order(matrix[usable][:, usable], share)
        return usable[kept], lower
    lower, failed = lapack.dpotrf(matrix, lower=True)
    if not failed and lower.diagonal().min() ** 2 > share:
        return usable, lower
    half = size // 2
    first, first_lower = _keep_in_order(matrix[:half, :half], share)
    link = lapack.dtrtrs(first_lower, matrix[first, half:], lower=True)[0]
    second, second_lower = _keep_in_order(matrix[half:, half:] - link.T @ link, share)
    lower = np.zeros((len(first) + len(second),) * 2)
    lower[: len(first), : len(first)] = first_lower
    lower[len(first) :] = np.hstack([link[:, second].T, second_lower])
    return np.concatenate([first, half + second]), lower


def null_vectors(gram: Array, kept: Array, dropped: Array) -> Array:
    """Return a column for each dropped coordinate, along which no score changes."""
    vectors = -Cholesky(gram, kept).solve(gram[:, dropped])
    sizes = np.abs(vectors) / unit_scale(gram.diagonal())[:, None]
    vectors[sizes < 8 * HALF_PRECISION * np.sqrt(gram.diagonal()[dropped])] = 0
    vectors[dropped, np.arange(len(dropped))] = 1
    return vectors


def null_components(rows: Matrix, null: Array, origin: Array | None = None) -> Array:
    """Return ``(rows - origin) @ null``, with zero for what rounding can explain.

    A row lies outside the span whose null vectors these are if any of it is left.
    """
    components, terms = rows @ null, abs(rows) @ np.abs(null)
    if origin is not None:
        components -= origin @ null
        terms += np.abs(origin) @ np.abs(null)
    components[np.abs(components) <= CANCELLED * terms] = 0
    return components


def without(coordinates: Array, dropped: Array) -> Array:
    """Return the sorted ``coordinates`` that are not among ``dropped``."""
    keep = np.ones(max(coordinates.max(initial=0), dropped.max(initial=0)) + 1, bool)
    keep[dropped] = False
    return coordinates[keep[coordinates]]
