"""Intervals of a fitted model, kept without any training row."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.dataset import Dataset
from .._linalg.matrices import shifted, with_ones
from .._typing import Array, Matrix
from .divergence import Divergence, describe_divergence
from .law import Law
from .likelihood import read_bounds
from .regime import Fit
from .sampling import Sampling, describe_sampling

KINDS = ("population", "conditional")


@dataclass(frozen=True)
class Inference:
    """All that intervals need, for the log-odds of the rare class.

    ``theta`` acts on ``[1, x - shift]``. ``aliased`` marks coordinates held at zero.
    """

    theta: Array
    shift: Array
    aliased: Array
    sampling: Sampling
    divergence: Divergence

    def estimates(self, kind: str) -> tuple[Array, Law]:
        """Return the raw intercept and the slopes, with their sampling law."""
        terms = np.eye(len(self.theta))
        terms[0, 1:] = -self.shift
        law = self.sampling.law(terms, kind)
        undefined = self.aliased.copy()
        if self.divergence.escape.size:
            undefined[self.divergence.terms] = True
        error = np.where(undefined, np.nan, law.error)
        return terms @ self.theta, replace(law, error=error)

    def intervals(self, estimate: Array, law: Law, confidence_level: float) -> Array:
        """Return an interval for each term that ``estimates`` describes."""
        intervals = law.intervals(estimate, confidence_level)
        diverging = self.divergence
        if diverging.escape.size:
            bound = read_bounds(diverging.table, confidence_level)
            inside, known = estimate[diverging.terms], np.isfinite(bound)
            low = np.where(known & (diverging.side > 0), bound, -np.inf)
            high = np.where(known & (diverging.side < 0), bound, np.inf)
            intervals[diverging.terms, 0] = np.minimum(low, inside)
            intervals[diverging.terms, 1] = np.maximum(high, inside)
        return intervals

    def score_intervals(self, X: Matrix, confidence_level: float) -> Array:
        """Return an interval for the log-odds of each row."""
        rows = with_ones(shifted(X, self.shift if self.shift.any() else None))
        law = self.sampling.law(rows, "population")
        intervals = law.intervals(rows @ self.theta, confidence_level)
        escape = self.divergence.escape
        drift, noise = rows @ escape, 1e-7 * (abs(rows) @ np.abs(escape))
        falls, rises = (drift < -noise).any(axis=1), (drift > noise).any(axis=1)
        if not self.divergence.oriented:
            falls = rises = falls | rises
        intervals[falls, 0], intervals[rises, 1] = -np.inf, np.inf
        return intervals


def infer(
    data: Dataset, fit: Fit, rank: int, offset: float, known_rate: bool
) -> Inference | None:
    """Assemble the intervals' ingredients, unless the data are too wide.

    ``offset`` is added to the intercept. Without ``known_rate``, the sample's event
    rate is itself an estimate.
    """
    if fit.sandwich is None:
        return None
    divergence = describe_divergence(data, fit, rank)
    theta = fit.solution.theta.copy()
    theta[0] += offset
    aliased = np.ones(len(theta), dtype=bool)
    aliased[fit.objective.free] = False
    return Inference(
        theta,
        np.zeros(len(theta) - 1)
        if data.rows.coordinates.shift is None
        else data.rows.coordinates.shift,
        aliased,
        describe_sampling(
            data,
            fit.sandwich,
            fit.objective.penalty.precision,
            divergence.escape,
            known_rate,
        ),
        divergence,
    )
