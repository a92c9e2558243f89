"""Marginal effects on the scale of probabilities.

Each is a mean over some rows, which count as fixed. ``sign`` is -1 for the probability
of ``classes_[0]``.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.coordinates import RAW
from .._data.rows import add, fold
from .._glm.losses import LogisticLoss, softplus
from .._typing import Array, Matrix
from .estimates import Estimates
from .inference import Inference
from .risks import Risks, compare_risks


def marginal_effects(
    inference: Inference,
    blocks: list[Block],
    discrete: Array,
    factors: Array,
    level: float,
    kind: str,
    sign: int,
) -> Estimates:
    """Return each column's mean slope, or if ``discrete`` its change from 0 to 1.

    Columns that share a number in ``factors`` are 0 while any of them changes.
    """
    terms, chosen = inference.terms, np.flatnonzero(discrete)
    theta = sign * terms @ inference.center(kind)
    siblings = 1.0 * (factors[:, None] == factors[chosen])
    sums = fold(partial(_marginal_sums, chosen, siblings, theta), add, RAW, blocks)
    count = sum(block.weights.sum() for block in blocks)
    values, gradients, risks, slopes = (each / count for each in sums)
    table = inference.wald(values, values, gradients @ terms, level, kind)
    changes = compare_risks(inference, Risks(risks, slopes @ terms), False, level, kind)
    columns = np.array(table)
    columns[:, chosen] = changes
    return Estimates(*columns)


def _marginal_sums(
    discrete: Array, siblings: Array, theta: Array, block: Block
) -> tuple[Array, ...]:
    """Sum the derivatives, and the risks at 1 and at 0, each with its gradient."""
    scores, slopes = block.scores(theta), theta[1:]
    _, chance, curvature = softplus(scores.copy())
    block.weigh(curvature)
    third = LogisticLoss().third_derivative(chance, curvature)
    gradients = np.outer(slopes, block.moments(third))
    gradients[:, 1:] += curvature.sum() * np.eye(len(slopes))
    without = scores[:, None] - block.X @ (siblings * slopes[:, None])
    risks, moments = [], []
    for value in (1, 0):
        _, chances, curvatures = softplus(without + value * slopes[discrete])
        risks.append(block.weights @ chances)
        moments.append(block.moments(block.weights[:, None] * curvatures).T)
        moments[-1][:, 1:] *= 1 - siblings.T
        moments[-1][np.arange(len(discrete)), discrete + 1] = value * moments[-1][:, 0]
    return slopes * curvature.sum(), gradients, np.array(risks), np.array(moments)


def mean_derivative(
    inference: Inference,
    pairs: Iterable[tuple[Block, Matrix]],
    level: float,
    kind: str,
    sign: int,
) -> Estimates:
    """Return the mean slope in a variable, from rows and their derivatives in it."""
    terms = inference.terms
    theta, sums = sign * terms @ inference.center(kind), np.zeros(len(terms) + 2)
    for block, derivatives in pairs:
        _, chance, curvature = softplus(block.scores(theta))
        slopes, curvature = derivatives @ theta[1:], block.weigh(curvature)
        sums[:2] += block.weights.sum(), curvature @ slopes
        sums[2:] += block.moments(
            LogisticLoss().third_derivative(chance, curvature) * slopes
        )
        sums[3:] += curvature @ derivatives
    value, gradient = sums[1:2] / sums[0], sums[None, 2:] / sums[0]
    return inference.wald(value, value, gradient @ terms, level, kind)
