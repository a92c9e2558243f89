"""Taylor expansions of the training gradient, and bounds on their error.

Coordinates are whitened by the base fit's Hessian. A training row is then ``a``, with
weighted curvature ``w``, and a refit moves the parameters by ``step``.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ..._data.blocks import Block
from ..._data.rows import Rows
from ..._linalg.matrices import row_dots
from ..._typing import Array

# Step lengths at which the bounds are stored.
RADII = np.array([0, 0.3, 1, 3])
MAX_WIDTH = 101
_EXACT_ROWS = (0, 128, 1024, 8192, 65536)
# Sums in single precision are good to this share of the sum of the terms' sizes.
_ROUNDING = 2e-6


@dataclass(frozen=True)
class Bound:
    """``sum(w * |a|**2 * exp(r * |a|) * outer(a, a))`` for each of ``RADII``."""

    matrices: Array

    def log_forms(self, step: Array) -> Array:
        """Return the logarithm of each step's quadratic form at each radius."""
        images = (step @ self.matrices).reshape(len(step), len(RADII), step.shape[1])
        size = np.einsum("irj,ij->ir", images, step)
        return np.log(np.abs(size) + 1e-300)


def form_at(log_forms: Array, radius: Array) -> Array:
    """Bound the form at any radius: its logarithm is convex, so chords lie above it."""
    position = np.interp(radius, RADII, np.arange(len(RADII)))
    shares = np.maximum(1 - np.abs(position[:, None] - np.arange(len(RADII))), 0)
    return np.where(radius <= RADII[-1], np.exp(row_dots(shares, log_forms)), np.inf)


@dataclass(frozen=True)
class Stage:
    """Sums the first ``n_exact`` training rows exactly, and expands all the others.

    ``gradient`` and ``hessian`` are the exact rows' at the base fit. ``tensor`` is half
    the others' third derivative, a row for each pair of coordinates.
    """

    n_exact: int
    gradient: Array
    hessian: Array
    tensor: Array
    bound: Bound

    def quadratic_term(self, step: Array) -> Array:
        first, second = _pairs(step.shape[1])
        columns = np.ascontiguousarray(step.T)
        return (columns[first] * columns[second]).T @ self.tensor

    def truncation(self, step: Array, length: Array) -> Array:
        """Bound the norm of what the expansion leaves out of the gradient.

        A logistic loss's fourth derivative is at most its second, which changes by at
        most a factor ``exp(|a| * length)`` along the step.
        """
        form = form_at(self.bound.log_forms(step), length)
        return length * (form / 6 + _ROUNDING * np.sqrt(form))


@cache
def _pairs(width: int) -> tuple[Array, ...]:
    return np.triu_indices(width)


def stage_sizes(n_rows: int, width: int) -> list[int]:
    """Return the numbers of exact rows at which a stage is far cheaper than a sweep."""
    return [size for size in _EXACT_ROWS if size + width**2 / 4 < n_rows / 4]


def _log_curvature(margin: Array) -> Array:
    size = np.abs(margin)
    return -size - 2 * np.log1p(np.exp(-size))


def awkwardness(theta: Array, whitener: Array, block: Block) -> Array:
    """Rank rows by their share of the error bound, so the worst can be kept exact."""
    white = block.X @ whitener
    length = np.sqrt(row_dots(white, white))
    size = np.log(block.weigh(length**4))
    return size + _log_curvature(block.X @ theta) + RADII[2] * length


def expand(
    rows: Rows, theta: Array, whitener: Array, with_tensor: bool
) -> tuple[Array, Array]:
    """Return the rows' bound matrices, and their tensor as a d x d x d wedge."""
    return rows.reduce(partial(_block_sums, theta, whitener, with_tensor))


def _block_sums(
    theta: Array, whitener: Array, with_tensor: bool, block: Block
) -> tuple[Array, Array]:
    white, margin = block.X @ whitener, block.X @ theta
    length = np.sqrt(row_dots(white, white)) + 1e-30
    # Unit rows and capped factors stay within single precision's range.
    unit = np.empty(white.shape[::-1], dtype=np.float32)
    np.divide(white.T, length, out=unit, casting="same_kind")
    unit[np.abs(unit) < 1e-9] = 0
    log_size = _log_curvature(margin) + np.log(block.weigh(length**3))
    bounds = []
    for radius in RADII:
        scaled = unit * _single(np.sqrt(_capped(log_size + radius * length) * length))
        bounds.append(scaled @ scaled.T)
    width = len(unit)
    wedge = np.zeros((width,) * 3 if with_tensor else (0, 0, 0))
    scaled = unit * _single(-np.tanh(margin / 2) * _capped(log_size) / 2)
    for i in range(len(wedge)):
        wedge[i, i:, i:] = (unit[i:] * scaled[i]) @ unit[i:].T
    return np.hstack(bounds, dtype=np.float64), wedge


def _capped(logarithm: Array) -> Array:
    return np.exp(np.minimum(logarithm, 30))


def _single(values: Array) -> Array:
    """Round to single precision, without the subnormal numbers that slow BLAS."""
    return np.where(np.abs(values) > 1e-14, values, 0).astype(np.float32)


def pack_tensor(wedge: Array) -> Array:
    """Lay a wedge out so that it multiplies the products of pairs of coordinates."""
    first, second = (index[:, None] for index in _pairs(len(wedge)))
    low, middle, high = np.sort(
        np.broadcast_arrays(first, second, np.arange(len(wedge))), axis=0
    )
    return wedge[low, middle, high] * np.where(first == second, 1, 2)
