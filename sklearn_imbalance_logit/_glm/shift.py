"""The constant that makes left-out probabilities sum to the events' weight.

Scores are tallied on a grid, so that one pass serves and no row is kept.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from .._data.blocks import Block
from .._typing import Array
from .leave_one_out import LARGEST_SCORE

# Sharing a row between its two nearest points is out by at most 1 / (8 * 64**2).
_POINTS_PER_UNIT = 64
_HALF = int(LARGEST_SCORE * _POINTS_PER_UNIT)


def tally_scores(block: Block, scores: Array) -> Array:
    """Return the weight at each point of the grid."""
    position = np.clip(scores * _POINTS_PER_UNIT, -_HALF, _HALF) + _HALF
    below = position.astype(np.intp)
    upper = block.weigh(position - below)
    tally = np.bincount(below, block.weights - upper, 2 * _HALF + 2)
    return tally + np.bincount(below + 1, upper, 2 * _HALF + 2)


def balancing_shift(tally: Array, event_weight: float) -> float:
    """Return what to add to the tallied scores."""
    used = np.flatnonzero(tally)
    scores, weights = (used - _HALF) / _POINTS_PER_UNIT, tally[used]
    null = np.log(event_weight / (weights.sum() - event_weight))
    return brentq(
        lambda shift: weights @ expit(scores + shift) - event_weight,
        null - scores[-1] - 1,
        null - scores[0] + 1,
    )
