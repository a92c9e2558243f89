"""The two losses, as functions of each row's score.

Both are generalised linear models, so one solver and one sandwich serve them. A loss is
a sum over the rows that it ``counts``, less ``theta @ event_sum`` if it pools events.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.dataset import sum_events
from .._data.rows import Rows
from .._linalg.matrices import greatest
from .._linalg.precision import LARGEST_EXPONENT
from .._typing import Array


class Terms(NamedTuple):
    """A block's weighted loss, and its derivatives in each row's score."""

    value: float
    slope: Array
    curvature: Array


class Sums(NamedTuple):
    """A loss over all the rows at ``theta``. ``hessian`` is 0 if it was not asked for.

    ``lightest`` is the least positive curvature of any row. The last two are the
    highest score in the majority and the lowest among the events, without offsets.
    """

    value: float
    gradient: Array
    hessian: Array
    lightest: float
    top_majority: float
    bottom_event: float


def softplus(scores: Array) -> tuple[Array, Array, Array]:
    """Return ``log(1 + exp(scores))`` and its two derivatives, overwriting ``scores``.

    That is the loss of a majority row, and of an event whose score is negated.
    """
    excess = None
    if greatest(scores.ravel("K")) > LARGEST_EXPONENT:
        excess = np.maximum(scores - LARGEST_EXPONENT, 0)
        np.minimum(scores, LARGEST_EXPONENT, out=scores)
    odds = np.exp(scores, out=scores)
    total = 1 + odds
    complement = 1 / total
    # Few processors have a fast log1p. This restores what the sum rounded off.
    value = np.log(total)
    total -= 1
    value += np.multiply(np.subtract(odds, total, out=total), complement, out=total)
    if excess is not None:
        value += excess
    slope = np.multiply(odds, complement, out=odds)
    return value, slope, np.multiply(slope, complement, out=complement)


class Loss(ABC):
    """What the solver, the search for separation and the intervals ask of a loss."""

    # The value of ``regime_``.
    name: ClassVar[str]
    # The sign with which an event's own score must grow to separate it; 0 if pooled.
    event_sign: ClassVar[int]

    @abstractmethod
    def terms(self, block: Block, scores: Array) -> Terms:
        """Evaluate a block. This overwrites ``scores``."""

    @abstractmethod
    def cumulant(self, scores: Array) -> tuple[Array, Array, Array]:
        """Return a majority row's loss and two derivatives, overwriting ``scores``."""

    @abstractmethod
    def third_derivative(self, slope: Array, curvature: Array) -> Array:
        """Return the cumulant's third derivative, from its first two."""

    def residuals(self, block: Block, terms: Terms) -> Array:
        """Return each row's weighted part in the gradient, pooled events included."""
        return terms.slope

    def for_rows(self, rows: Rows) -> "Loss":
        """Return the same loss for rows that are read in other coordinates."""
        return self

    def pooled_events(self) -> Array | None:
        """Return the ``[1, x]`` that stands for all the events, if one does."""
        return None

    def completed(
        self, theta: Array, sums: Sums, moving: Array, free_intercept: bool
    ) -> tuple[Array, Sums]:
        """Add what the rows' terms leave out. ``moving`` is ``theta``'s free part."""
        return theta, sums


@dataclass(frozen=True)
class LogisticLoss(Loss):
    """The sum of ``weight * log(1 + exp(-sign * score))``, sign +1 for an event."""

    name = "finite"
    event_sign = 1

    def terms(self, block: Block, scores: Array) -> Terms:
        scores[block.events] *= -1
        value, slope, curvature = softplus(scores)
        slope[block.events] *= -1
        if block.weight is not None:
            value, slope, curvature = map(block.weigh, (value, slope, curvature))
        return Terms(value.sum(), slope, curvature)

    def cumulant(self, scores: Array) -> tuple[Array, Array, Array]:
        return softplus(scores)

    def third_derivative(self, slope: Array, curvature: Array) -> Array:
        return curvature * (1 - 2 * slope)


@dataclass(frozen=True)
class LimitLoss(Loss):
    """The majority's ``weight * exp(score)`` less the events' ``weight * score``.

    Minimised over the intercept, this is ``n * log(sum(exp(slopes @ (x - mean))))``
    plus a constant, with ``n`` the events' weight and ``mean`` their mean. The events
    enter through ``event_sum`` alone, so ``terms`` covers only the majority.
    """

    event_sum: Array

    name = "limit"
    event_sign = 0

    def terms(self, block: Block, scores: Array) -> Terms:
        tilt = np.exp(scores, out=scores)
        tilt[block.events] = 0
        tilt[block.absent] = 0
        block.weigh(tilt)
        return Terms(tilt.sum(), tilt, tilt)

    def cumulant(self, scores: Array) -> tuple[Array, Array, Array]:
        tilt = np.exp(scores, out=scores)
        return tilt, tilt, tilt

    def third_derivative(self, slope: Array, curvature: Array) -> Array:
        return curvature

    def residuals(self, block: Block, terms: Terms) -> Array:
        residuals = terms.slope.copy()
        residuals[block.events] = (
            -1 if block.weight is None else -block.weight[block.events]
        )
        return residuals

    def for_rows(self, rows: Rows) -> "Loss":
        return LimitLoss(rows.reduce(sum_events))

    def pooled_events(self) -> Array:
        return self.event_sum / self.event_sum[0]

    def completed(
        self, theta: Array, sums: Sums, moving: Array, free_intercept: bool
    ) -> tuple[Array, Sums]:
        """Add the events, and move a free intercept to its optimum."""
        value, gradient, hessian, lightest, top_majority, _ = sums
        if free_intercept:
            factor = self.event_sum[0] / value
            theta = theta.copy()
            theta[0] += np.log(factor)
            value, gradient = value * factor, gradient * factor
            hessian, lightest = hessian * factor, lightest * factor
        value, gradient = value - theta @ self.event_sum, gradient - self.event_sum
        mean_score = moving @ self.event_sum / self.event_sum[0]
        return theta, Sums(value, gradient, hessian, lightest, top_majority, mean_score)
