"""The sampling distribution of linear combinations of ``theta``.

The asymptotic sandwich is too narrow when few events, or a few majority rows, carry
the fit. So each part of a variance has its own degrees of freedom, which are pooled
by Satterthwaite's rule.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._linalg.factor import Factor
from .._linalg.matrices import row_dots
from .._typing import Array, Matrix
from .law import Law
from .sandwich import Sandwich

# So many events, spread as the model says, join the observed ones, which may coincide.
_MODELED_EVENTS = 0.5
# The samples that mislead are those that lack the tail, and they understate its skew.
# Where one row rules, its leverage has already widened the interval, hence the caps.
# These figures were calibrated in simulation.
_UNSEEN_SKEW = 5.0
_LARGEST_SKEW = 0.8
_LEAST_MAJORITY_FREEDOM = 8
# Past this many events the t quantile is the normal one to within a per cent.
_MANY_EVENTS = 200


@dataclass(frozen=True)
class Sampling:
    """A sandwich's bread and meats, from which any covariance or ``Law`` follows.

    Attributes
    ----------
    majority, events : the asymptotic meats. The penalty is in the majority's.
    adjusted_majority, adjusted_events : the same with small-sample corrections.
    count : what the uncertain event rate adds to the covariance's first row.
    noise : one over the degrees of freedom of the majority, the events and the count.
    two_valued : whitens the intercept and then the two-valued columns. The variance
        of those follows from their mean, and costs no degree of freedom.
    lean : gives a combination's third moment over its variance, in the majority's part.
    bias : the intercept's, which comes of fitting the slopes to the same rows.
    """

    inverse_bread: Array
    majority: Array
    events: Array
    adjusted_majority: Array
    adjusted_events: Array
    count: Array
    noise: Array
    two_valued: Array
    lean: Array
    bias: float

    def covariance(self, kind: str) -> Array:
        meat = self.majority + self.events if kind == "population" else self.majority
        covariance = self.inverse_bread @ meat @ self.inverse_bread
        return (covariance + covariance.T) / 2

    def law(self, combinations: Matrix, kind: str) -> Law:
        """Describe the estimate of each row of ``combinations @ theta``."""
        influence = combinations @ self.inverse_bread
        parts = np.zeros((3, len(influence)))
        parts[0] = _forms(influence, self.adjusted_majority)
        noise = self.noise[:, None] * np.ones(len(influence))
        bias = np.zeros(len(influence))
        if kind == "population":
            intercept = combinations @ np.eye(1, len(self.lean))[0]
            known = np.square(combinations @ self.two_valued)
            total = np.maximum(row_dots(combinations, influence) - known[:, 0], 1e-300)
            noise[1] *= 1 - np.minimum(known[:, 1:].sum(axis=1), total) / total
            parts[1] = _forms(influence, self.adjusted_events)
            parts[2] = intercept * (combinations @ self.count)
            # This is Bessel's correction, n / (n - 1).
            parts[1:] *= 1 + noise[1:]
            bias = intercept * self.bias
        variance = np.maximum(parts.sum(axis=0), 1e-300)
        error, shares = np.sqrt(variance), parts / variance
        freedom = 1 / (shares**2 * noise).sum(axis=0).clip(1e-12, 1)
        skew = _UNSEEN_SKEW * shares[0] * (combinations @ self.lean) / error
        return Law(bias, error, freedom, skew.clip(-_LARGEST_SKEW, _LARGEST_SKEW))


def _forms(vectors: Array, matrix: Array) -> Array:
    return np.maximum(row_dots(vectors @ matrix, vectors), 0)


def describe_sampling(
    data: Dataset, sandwich: Sandwich, penalty: Array, escape: Array, known_rate: bool
) -> Sampling:
    """Correct a sandwich. ``escape`` spans the directions in which the fit diverges."""
    hessian, inverse = sandwich.hessian, sandwich.inverse_bread
    n_events = data.totals[1]
    majority = sandwich.majority + np.diag(penalty)
    adjusted = majority + sandwich.majority_leverage
    events = _event_meat(sandwich, n_events, escape)
    count = np.zeros(len(inverse))
    if not known_rate:
        count = -2 * inverse @ sandwich.count_score
        count[0] += 1 / n_events + 1 / data.totals[0]
    # Only unequal sampling weights make the variance of the count an estimate.
    inequality = min(max(4 * (data.counts[1] / n_events - 1), 0), 1)
    two_valued = np.zeros(1, dtype=int)
    if n_events < _MANY_EVENTS:
        marked = np.concatenate([[True], data.two_valued])
        two_valued = np.flatnonzero(marked & (inverse.diagonal() > 0))

    def size_of(meat: Array) -> float:
        """Return the total variance that a meat gives the whitened slopes."""
        return max(np.vdot(inverse, meat) - meat[0, 0] / hessian[0, 0], 1e-100)

    size = size_of(adjusted)
    majority_noise = min(sandwich.fourth_moment / size**2, 1 / _LEAST_MAJORITY_FREEDOM)
    noise = majority_noise, events.noise, events.noise * inequality
    return Sampling(
        inverse,
        majority,
        events.asymptotic,
        adjusted,
        events.adjusted,
        count,
        np.array(noise),
        Factor(hessian + np.diag(penalty), two_valued).whitener,
        -inverse @ sandwich.third_moment / size,
        float(-(size + size_of(events.adjusted)) / (2 * hessian[0, 0])),
    )


class _EventMeat(NamedTuple):
    asymptotic: Array
    adjusted: Array
    noise: float


def _event_meat(sandwich: Sandwich, n_events: float, escape: Array) -> _EventMeat:
    """Use the events' own spread, and the model's where they cannot show theirs."""
    hessian = sandwich.hessian
    modeled = hessian - np.outer(hessian[0], hessian[0] / hessian[0, 0])
    unseen: Array | float = 0.0
    # If every direction escapes, no interval is bounded in any case.
    if 0 < escape.shape[1] < np.count_nonzero(sandwich.inverse_bread.diagonal()):
        image = hessian @ escape
        image = image @ Factor(escape.T @ image, np.arange(escape.shape[1])).whitener
        unseen = image @ image.T
    if n_events <= 1 + 1e-9:
        return _EventMeat(modeled, modeled + unseen, 0.0)
    share = _MODELED_EVENTS / (n_events + _MODELED_EVENTS)
    observed = sandwich.events + sandwich.events_leverage
    return _EventMeat(
        sandwich.events * (n_events / (n_events - 1)),
        (1 - share) * observed + share * modeled + unseen,
        1 / (n_events + _MODELED_EVENTS - 1),
    )
