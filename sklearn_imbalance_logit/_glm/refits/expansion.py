"""The training objective's Taylor expansion to third order, with a bound on its error.

It reads no training row, so large real sets are scored 3 to 40 times as fast with it.

Coordinates are whitened by the base fit's Hessian. A training row is then ``a``, with
weighted curvature ``w``, and a refit moves the parameters by ``step``.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ..._data.blocks import Block
from ..._data.rows import LocalRows
from ..._linalg.matrices import row_dots, row_norms
from ..._typing import Array
from ..losses import softplus
from .bounds import RADII, FormBound

# The third derivative has the cube of this many entries.
MAX_WIDTH = 101
# An iteration's own work takes about as long as summing this many rows.
_OVERHEAD_ROWS = 512
# The sums are in single precision. They are good to this share of their terms' sizes.
_SINGLE = np.finfo(np.float32)
_ROUNDING = 16 * float(_SINGLE.eps)
# A product of three numbers within this factor of 1 is neither infinite nor subnormal,
# which would slow BLAS.
_RANGE = float(_SINGLE.tiny) ** (-1 / 3)


@dataclass(frozen=True)
class Expansion:
    """``tensor`` is half the third derivative, a row for each pair of coordinates."""

    tensor: Array
    bound: FormBound

    def quadratic_term(self, step: Array) -> Array:
        """Return the gradient's part that is of second order."""
        first, second = _pairs(step.shape[1])
        columns = np.ascontiguousarray(step.T)
        return (columns[first] * columns[second]).T @ self.tensor

    def truncation(self, step: Array) -> Array:
        """Bound the norm of what the expansion leaves out of the gradient.

        A logistic loss's fourth derivative is at most its second, which changes by at
        most a factor ``exp(|a| * length)`` along the step.
        """
        length = row_norms(step)
        form = self.bound.forms(step, length)[1]
        return length * (form / 6 + _ROUNDING * np.sqrt(form))


@cache
def _pairs(width: int) -> tuple[Array, ...]:
    return np.triu_indices(width)


def expand(
    rows: LocalRows, theta: Array, whitener: Array
) -> tuple[FormBound, Expansion | None]:
    """Return the rows' bound, and their expansion if they are enough to repay one."""
    repays = _OVERHEAD_ROWS + whitener.shape[1] ** 2 / 4 < rows.n_rows / 4
    wedge, *parts = rows.reduce(partial(_block_sums, theta, whitener, repays))
    bound = FormBound(*parts)
    return bound, Expansion(_pack(wedge), bound) if repays else None


def _whitened(theta: Array, whitener: Array, block: Block) -> tuple[Array, ...]:
    """Return ``a``, ``|a|``, ``log(w * |a|**3)`` and each row's probability."""
    white, scores = block.scores(whitener), block.scores(theta)
    length = np.sqrt(row_dots(white, white)) + 1 / _RANGE
    loss, probability, _ = softplus(scores.copy())
    log_size = scores - 2 * loss + np.log(block.weigh(length**3))
    return white, length, log_size, probability


def _block_sums(
    theta: Array, whitener: Array, with_tensor: bool, block: Block
) -> tuple[Array, Array, Array]:
    """Return the tensor as a d x d x d wedge, and the two parts of the bound."""
    white, length, log_size, probability = _whitened(theta, whitener, block)
    unit = np.empty(white.shape[::-1], dtype=np.float32)
    np.divide(white.T, length, out=unit, casting="same_kind")
    unit[np.abs(unit) < _SINGLE.eps / 128] = 0
    log_terms = log_size + RADII[:, None] * length
    bounds = []
    for root in _single(np.sqrt(_capped(log_terms) * length)):
        scaled = unit * root
        bounds.append(scaled @ scaled.T)
    log_excess = log_terms.max(axis=1, initial=np.log(_RANGE)) - np.log(_RANGE)
    width = len(unit)
    wedge = np.zeros((width,) * 3 if with_tensor else (0, 0, 0))
    scaled = unit * _single((0.5 - probability) * _capped(log_size))
    for i in range(len(wedge)):
        wedge[i, i:, i:] = (unit[i:] * scaled[i]) @ unit[i:].T
    return wedge, np.hstack(bounds, dtype=np.float64), log_excess


def _capped(logarithm: Array) -> Array:
    return np.exp(np.minimum(logarithm, np.log(_RANGE)))


def _single(values: Array) -> Array:
    return np.where(np.abs(values) > 1 / _RANGE, values, 0).astype(np.float32)


def _pack(wedge: Array) -> Array:
    """Lay a wedge out so that it multiplies the products of pairs of coordinates."""
    first, second = (index[:, None] for index in _pairs(len(wedge)))
    low, middle, high = np.sort(
        np.broadcast_arrays(first, second, np.arange(len(wedge))), axis=0
    )
    return wedge[low, middle, high] * np.where(first == second, 1, 2)
