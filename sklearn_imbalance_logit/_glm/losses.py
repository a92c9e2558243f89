"""The two losses, as functions of each row's score.

Both are generalised linear models, so one solver and one sandwich serve them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._typing import Array

_LARGEST_EXPONENT = 700.0


class Terms(NamedTuple):
    """A block's weighted loss, and its derivatives in each row's score."""

    value: float
    slope: Array
    curvature: Array


@dataclass(frozen=True)
class LogisticLoss:
    """The sum of ``weight * log(1 + exp(-sign * score))``, sign +1 for an event."""

    def terms(self, block: Block, scores: Array) -> Terms:
        """Evaluate a block. This overwrites ``scores``."""
        scores[block.events] *= -1
        excess = 0.0
        if scores.max(initial=0) > _LARGEST_EXPONENT:
            excess = block.weigh(np.maximum(scores - _LARGEST_EXPONENT, 0)).sum()
            np.minimum(scores, _LARGEST_EXPONENT, out=scores)
        odds = np.exp(scores, out=scores)
        value = block.weigh(np.log1p(odds)).sum() + excess
        right = 1 / (1 + odds)
        slope = block.weigh(np.multiply(odds, right, out=odds))
        curvature = np.multiply(slope, right, out=right)
        slope[block.events] *= -1
        return Terms(value, slope, curvature)


@dataclass(frozen=True)
class LimitLoss:
    """The majority's ``weight * exp(score)`` less the events' ``weight * score``.

    Minimised over the intercept, this is ``n * log(sum(exp(slopes @ (x - mean))))``
    plus a constant, with ``n`` the events' weight and ``mean`` their mean. The events
    enter through ``event_sum`` alone, so ``terms`` covers only the majority.
    """

    event_sum: Array

    def terms(self, block: Block, scores: Array) -> Terms:
        """Evaluate a block. This overwrites ``scores``."""
        tilt = np.exp(scores, out=scores)
        tilt[block.events] = 0
        tilt[block.absent] = 0
        block.weigh(tilt)
        return Terms(tilt.sum(), tilt, tilt)


Loss = LogisticLoss | LimitLoss
