"""How far some refits may be from their answers, in multiples of what is allowed.

The error of a first proposal, and that of a stage's model, are bounded. What an
iteration leaves is estimated, from the gradient and the rate at which it shrinks.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..._linalg.matrices import row_norms
from ..._linalg.precision import EPS, LARGEST_EXPONENT
from ..._typing import Array
from .base_fit import BaseFit
from .proximal import Iteration, Proposal
from .whiteners import ExactWhitener

# An estimate allows for a rate this many times as slow as the last. It is never under
# this share of the bound, which supposes the worst of every direction.
_SAFETY, _LEAST_SHARE = 4.0, 1 / 32


class Goal(NamedTuple):
    """Each refit may be out by ``share * tol``.

    That is in its log-probability of the added label, less ``penalty_weight`` times its
    penalty or, with ``for_margins``, in its margin.
    """

    tol: float
    share: Array
    penalty_weight: float
    for_margins: bool


class Errors:
    """Turns what is left of each refit's gradient into an error.

    ``contraction`` bounds the Hessian's change along a refit, up to 1, and
    ``inflation`` the growth of its inverse.
    """

    def __init__(
        self, base: BaseFit, start: Array, weight: float, goal: Goal, first: Proposal
    ) -> None:
        self.base, self.weight, self.variance = base, weight, first.variance
        self.allowed = allowed = goal.share * goal.tol
        self.for_margins = goal.for_margins
        # The log-probability's slope is the residual, which a refit only lowers. A
        # proposal's own would not do, as one that has run away has none.
        slope = start < LARGEST_EXPONENT if goal.for_margins else expit(-start)
        self.per_margin, self.length = slope / allowed, row_norms(first.step)
        # The ridge is part of the Hessian, which limits the penalty's gradient.
        norm = np.sqrt(abs(base.theta @ base.penalty.gradient(base.theta)))
        self.per_penalty = goal.penalty_weight * (norm + self.length) / allowed
        change, self.inflation = base.bound.drift(first.step, 2 * self.length)
        self.contraction = np.minimum(change + EPS, 1)
        self.sensitivity = self.bound(slice(None), first.residual)
        self.recent = np.full((2, len(start)), np.inf)

    def of_first(self) -> Array:
        """Bound the errors of the first proposals, which hold the Hessian fixed."""
        return self.sensitivity * self.contraction * self.length

    def bound(self, index: Array | slice, residual: Array) -> Array:
        """Bound the error that a gradient of length 1 leaves."""
        inflation = self.inflation[index]
        deviation = self._deviation(residual, self.variance[index] * inflation)
        margin = self.per_margin[index] * deviation * np.sqrt(inflation)
        return margin + self.per_penalty[index] * inflation

    def estimate(self, index: Array, models: Iteration, first: bool) -> Array:
        """Estimate the latest proposals' errors, by the steps that would follow."""
        _, _, slope, residual, margin, variance = models.proposal
        bound = self.sensitivity[index] * self.contraction[index] * row_norms(slope)
        per_margin, error = self.per_margin[index], bound
        # The first rate shows how good the guess was, and little of the iteration.
        if not first:
            sensitivity = per_margin * self._deviation(residual, variance)
            sensitivity += self.per_penalty[index]
            error = _SAFETY * models.rate * np.sqrt(models.fall) * sensitivity
        if not isinstance(self.base.whitener, ExactWhitener):
            # Among so many columns, little of the gradient bears on the added row. So
            # it is enough that three answers agree.
            answers = np.vstack([self.recent[:, index], margin])
            error = np.fmin(error, per_margin * np.abs(np.diff(answers, axis=0)).sum(0))
            self.recent[:, index] = answers[1:]
        return np.maximum(error, _LEAST_SHARE * bound)

    def if_well_fitted(self, index: Array, models: Iteration) -> Array:
        """Bound the errors of refits whose rows can be fitted at almost no cost.

        By convexity, an added row's loss is at most what the refit's objective has
        risen by at the centre. Its margin may then be far out, and do no harm.
        """
        residual, allowed = models.proposal.residual, self.allowed[index]
        if self.for_margins or not (residual < allowed).any():
            return np.full(len(index), np.inf)
        rise = models.rise()
        distance = 2 * np.sqrt(2 * rise) + row_norms(models.proposal.move)
        loss = np.maximum(rise / self.weight, 2 * residual)
        error = loss / allowed + self.per_penalty[index] * distance
        return np.where(residual < allowed, error, np.inf)

    def _deviation(self, residual: Array, variance: Array) -> Array:
        """Return a margin's standard deviation, once its own row has been added."""
        curvature = self.weight * np.abs(residual - residual**2)
        return np.sqrt(variance / (1 + curvature * variance))
