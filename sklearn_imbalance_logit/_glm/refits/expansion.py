"""Taylor expansions of the training gradient, which cost less than a pass.

Coordinates are whitened by the base fit's Hessian. A training row is then ``a``, with
weighted curvature ``w``, and a refit moves the parameters by ``step``.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from ..._data.blocks import Block
from ..._data.rows import LocalRows, add
from ..._linalg.matrices import row_dots
from ..._typing import Array
from ..losses import LogisticLoss, softplus
from .bounds import RADII, FormBound

# The third derivative has the cube of this many entries.
MAX_WIDTH = 101
_EXACT_ROWS = (0, 128, 1024, 8192, 65536)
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
    """Sums some ``exact`` training rows as they are, and expands all the others.

    ``gradient`` and ``hessian`` are the exact rows' at the base fit. ``tensor`` is half
    the others' third derivative, a row for each pair of coordinates.
    """

    dtype: ClassVar[type] = np.float64

    exact: Block
    gradient: Array
    hessian: Array
    tensor: Array
    bound: FormBound

    def quadratic_term(self, step: Array) -> Array:
        """Return the expanded rows' part in the gradient that is of second order."""
        first, second = _pairs(step.shape[1])
        columns = np.ascontiguousarray(step.T)
        return (columns[first] * columns[second]).T @ self.tensor

    def truncation(self, step: Array, length: Array) -> Array:
        """Bound the norm of what the expansion leaves out of the gradient.

        A logistic loss's fourth derivative is at most its second, which changes by at
        most a factor ``exp(|a| * length)`` along the step.
        """
        form = self.bound.forms(step, length)[1]
        return length * (form / 6 + _ROUNDING * np.sqrt(form))


@cache
def _pairs(width: int) -> tuple[Array, ...]:
    return np.triu_indices(width)


def expand(
    block: Block, rows: LocalRows, theta: Array, whitener: Array
) -> tuple[FormBound, tuple[Expansion, ...]]:
    """Return the bound of all the rows, and the stages that their number repays.

    ``block`` and ``rows`` are the same rows, whole and cut.
    """
    cost = _OVERHEAD_ROWS + whitener.shape[1] ** 2 / 4
    sizes = [size for size in _EXACT_ROWS if size + cost < len(block) / 4]
    sums = partial(_block_sums, theta, whitener, bool(sizes))
    if not sizes:
        return FormBound(*rows.reduce(sums)[1:]), ()
    worst = _worst_rows(rows, theta, whitener, sizes[-1])
    exact, weight = block.take(worst), block.weights.copy()
    weight[worst] = 0
    segment, stages = block.reweighted(weight), []
    totals: tuple[Any, ...] = (0, 0, 0)
    for size, smaller in zip(sizes[::-1], [*sizes[-2::-1], 0], strict=True):
        totals = add(totals, LocalRows.of(segment, rows.threads).reduce(sums))
        part = exact.take(slice(size))
        derivatives = _derivatives(part, theta, whitener)
        tensor, bound = _pack(totals[0]), FormBound(*totals[1:])
        stages.append(Expansion(part, *derivatives, tensor, bound))
        segment = exact.take(slice(smaller, size))
    return stages[-1].bound, tuple(reversed(stages))


def _worst_rows(rows: LocalRows, theta: Array, whitener: Array, count: int) -> Array:
    """Return the rows with the greatest shares of the error bound, in that order."""

    def shares(block: Block) -> list[Array]:
        _, length, log_size, _ = _whitened(theta, whitener, block)
        return [log_size + np.log(length) + RADII[2] * length]

    if not count:
        return np.arange(0)
    rank = -np.concatenate(rows.reduce(shares))
    worst = np.argpartition(rank, count)[:count]
    return worst[np.argsort(rank[worst])]


def _derivatives(block: Block, theta: Array, whitener: Array) -> tuple[Array, Array]:
    _, slope, curvature = LogisticLoss().terms(block, block.scores(theta))
    white = block.scores(whitener)
    return slope @ white, (white.T * curvature) @ white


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
