"""Covariances and intervals of a fitted model, kept without any training row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from .._numerics.blocks import dense, row_dots, shifted, with_ones
from .._numerics.survey import Survey
from .._numerics.types import Array, Matrix
from .divergence import Divergence, describe_divergence
from .likelihood import read_bounds
from .regime import Fit

KINDS = ("population", "conditional")


@dataclass(frozen=True)
class Spread:
    """One kind of uncertainty in ``theta``.

    ``covariance`` is the asymptotic formula. Intervals use ``adjusted``, which adds
    the small-sample corrections, and a t quantile on ``freedom`` degrees of freedom.
    """

    covariance: Array
    adjusted: Array
    freedom: float

    def quantile(self, confidence_level: float) -> float:
        return -stdtrit(self.freedom, (1 - confidence_level) / 2)

    def p_values(self, statistic: Array) -> Array:
        return 2 * stdtr(self.freedom, -np.abs(statistic))


@dataclass(frozen=True)
class Inference:
    """All that intervals need, for the log-odds of the rare class.

    ``theta`` acts on ``[1, x - shift]``. ``aliased`` marks coordinates held at zero.
    """

    theta: Array
    shift: Array
    aliased: Array
    population: Spread
    conditional: Spread
    divergence: Divergence

    def spread(self, kind: str) -> Spread:
        return self.population if kind == "population" else self.conditional

    def estimates(self, kind: str) -> tuple[Array, Array]:
        """Return the raw intercept and the slopes, with their standard errors."""
        adjusted = self.spread(kind).adjusted
        origin = np.concatenate([[1], -self.shift])
        estimate, variance = self.theta.copy(), adjusted.diagonal().copy()
        estimate[0], variance[0] = origin @ self.theta, origin @ adjusted @ origin
        variance[self.aliased] = np.nan
        if self.divergence.escape.size:
            variance[self.divergence.terms] = np.nan
        return estimate, np.sqrt(np.maximum(variance, 0))

    def intervals(self, confidence_level: float, kind: str) -> Array:
        """Return an interval for the raw intercept and for each slope."""
        estimate, error = self.estimates(kind)
        reach = self.spread(kind).quantile(confidence_level) * error
        intervals = np.column_stack([estimate - reach, estimate + reach])
        diverging = self.divergence
        if diverging.escape.size:
            bound = read_bounds(diverging.table, confidence_level)
            bound += 0.0
            inside, known = estimate[diverging.terms], np.isfinite(bound)
            low = np.where(known & (diverging.side > 0), bound, -np.inf)
            high = np.where(known & (diverging.side < 0), bound, np.inf)
            intervals[diverging.terms, 0] = np.minimum(low, inside)
            intervals[diverging.terms, 1] = np.maximum(high, inside)
        return intervals

    def score_intervals(self, X: Matrix, confidence_level: float) -> Array:
        """Return an interval for the log-odds of each row."""
        rows = with_ones(shifted(X, self.shift if self.shift.any() else None))
        variance = row_dots(rows @ self.population.adjusted, dense(rows))
        reach = self.population.quantile(confidence_level) * np.sqrt(variance.clip(0))
        intervals = (rows @ self.theta)[:, None] + reach[:, None] * [-1, 1]
        escape = self.divergence.escape
        drift, noise = rows @ escape, 1e-7 * (abs(rows) @ np.abs(escape))
        falls, rises = (drift < -noise).any(axis=1), (drift > noise).any(axis=1)
        if not self.divergence.oriented:
            falls = rises = falls | rises
        intervals[falls, 0], intervals[rises, 1] = -np.inf, np.inf
        return intervals


def infer(
    data: Survey, fit: Fit, rank: int, offset: float, count_variance: float
) -> Inference | None:
    """Assemble the intervals' ingredients, unless the data are too wide.

    ``offset`` is added to the intercept, and ``count_variance`` to its variance.
    """
    sandwich, hessian = fit.sandwich, fit.solution.point.hessian
    if sandwich is None or hessian is None:
        return None
    divergence = describe_divergence(data, fit, rank)
    inverse, prior = sandwich.inverse_bread, np.diag(fit.objective.penalty)
    n_events = data.totals[1]
    # What the events' meat would be if they were spread as the model says.
    modeled = hessian - np.outer(hessian[0], hessian[0] / hessian[0, 0])
    events = modeled
    if n_events > 1 + 1e-9:
        events = sandwich.events * n_events / (n_events - 1)

    def wrap(meat: Array) -> Array:
        return inverse @ meat @ inverse

    conditional = wrap(sandwich.majority + prior)
    population = conditional + wrap(events)
    majority_gain = wrap(np.zeros_like(prior) + sandwich.majority_leverage)
    adjusted = population + majority_gain + wrap(prior * 0 + sandwich.events_leverage)
    adjusted[0, 0] += count_variance
    theta = fit.solution.theta.copy()
    theta[0] += offset
    shift = np.zeros(len(theta) - 1) if data.rows.shift is None else data.rows.shift
    return Inference(
        theta,
        shift,
        ~np.isin(np.arange(len(theta)), fit.objective.free),
        Spread(population, adjusted, n_events - 1 if n_events >= 2 else 1e12),
        Spread(conditional, conditional + majority_gain, 1e12),
        divergence,
    )
