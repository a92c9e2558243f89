"""Effects on the scale of probabilities, with intervals by the delta method.

Each is a mean over some rows, which count as fixed. ``sign`` is -1 for the probability
of ``classes_[0]``.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from .._data.blocks import Block
from .._data.coordinates import RAW
from .._data.rows import add, fold
from .._glm.losses import LogisticLoss, softplus
from .._linalg.matrices import dense
from .._linalg.precision import HALF_PRECISION, TINY
from .._typing import Array
from .estimates import Estimates
from .inference import Inference

# Rows that diverging terms move have no variance of their own. They are passed over
# while they carry under this share of a mean probability.
_NEGLIGIBLE_SHARE = 0.25

# From raw terms, the effects and their gradients in those terms.
Effects = Callable[[Array], tuple[Array, Array]]


def delta_method(
    inference: Inference, effects: Effects, level: float, kind: str, sign: int
) -> Estimates:
    """Show the effects of the reported terms, with intervals from the likelihood's."""
    shown = sign * inference.shown(kind)
    center = sign * inference.coordinates.raw(inference.center(kind))
    values, gradients = effects(center)
    same = np.allclose(shown, center, rtol=HALF_PRECISION, atol=0)
    estimates = values if same else effects(shown)[0]
    return inference.wald(estimates, values, gradients @ inference.terms, level, kind)


def rests_on_diverging(inference: Inference, blocks: list[Block]) -> bool:
    """Say whether diverging terms set much of some rows' mean probability."""
    if not len(inference.pivots):
        return False
    moved = total = 0.0
    for block in blocks:
        rows = inference.rows(block.raw)
        # The less likely label is the one that such rows are unsure of.
        chances = block.weigh(expit(-np.abs(rows @ inference.theta)))
        moved += chances[inference.drift(rows).any(axis=1)].sum()
        total += chances.sum()
    return not moved < _NEGLIGIBLE_SHARE * total


def _mean(
    function: Callable[[Block], tuple[Array, Array]], blocks: list[Block]
) -> tuple[Array, Array]:
    values, gradients = fold(function, add, RAW, blocks)
    count = sum(block.weights.sum() for block in blocks)
    return values / count, gradients / count


def marginal_effects(
    blocks: list[Block], discrete: Array, theta: Array
) -> tuple[Array, Array]:
    """Return each column's mean slope, or if ``discrete`` its change from 0 to 1."""
    return _mean(partial(_marginal_sums, np.flatnonzero(discrete), theta), blocks)


def _marginal_sums(discrete: Array, theta: Array, block: Block) -> tuple[Array, Array]:
    scores, slopes = block.scores(theta), theta[1:]
    _, chance, curvature = softplus(scores.copy())
    block.weigh(curvature)
    third = LogisticLoss().third_derivative(chance, curvature)
    values = slopes * curvature.sum()
    gradients = np.outer(slopes, block.moments(third))
    gradients[:, 1:] += curvature.sum() * np.eye(len(slopes))
    without = scores[:, None] - dense(block.X[:, discrete]) * slopes[discrete]
    _, on, on_curvature = softplus(without + slopes[discrete])
    _, off, off_curvature = softplus(without)
    weights = block.weights
    values[discrete] = weights @ (on - off)
    gradients[discrete] = block.moments(
        weights[:, None] * (on_curvature - off_curvature)
    ).T
    gradients[discrete, discrete + 1] = weights @ on_curvature
    return values, gradients


def comparison(
    first: list[Block], second: list[Block], ratio: bool, theta: Array
) -> tuple[Array, Array]:
    """Return the difference of two mean probabilities, or of their logarithms."""

    def sums(block: Block) -> tuple[Array, Array]:
        _, chance, curvature = map(block.weigh, softplus(block.scores(theta)))
        return chance.sum(keepdims=True), block.moments(curvature)[None]

    (one, slope_one), (two, slope_two) = _mean(sums, first), _mean(sums, second)
    if not ratio:
        return one - two, slope_one - slope_two
    one, two = one + TINY, two + TINY
    return np.log(one / two), slope_one / one - slope_two / two
