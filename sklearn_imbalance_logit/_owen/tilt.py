"""How the fit spreads its weight over the majority rows."""

from dataclasses import dataclass

import numpy as np

from .._data.dataset import Dataset, class_grams
from .._linalg.factor import Cholesky
from .._typing import Array

# The tail is as in Pareto-smoothed importance sampling (Vehtari and others, 2024). At
# these lengths its shape has a standard error of 0.26, and of 0.04.
_SHORTEST_TAIL, _LONGEST_TAIL = 20, 1000
# Past this many multiplications the Mahalanobis distance is read from the subsample.
_EXACT_DISTANCE_WORK = 5e7


@dataclass(frozen=True)
class Tilt:
    effective_size: float
    heavy_tailed: bool

    @classmethod
    def of(cls, data: Dataset, squared_odds: float, tail: Array) -> "Tilt":
        """Describe it from the majority's summed squared odds and its top scores."""
        return cls(float(data.totals[1] ** 2 / squared_odds), looks_heavy_tailed(tail))


def tail_length(n_majority: int) -> int:
    """Return how many of the highest scores make up the tail."""
    return int(min(n_majority / 5, 3 * np.sqrt(n_majority), _LONGEST_TAIL)) + 1


def highest(scores: Array, count: int) -> Array:
    """Return the ``count`` highest scores, in any order."""
    return np.partition(scores, -count)[-count:] if len(scores) > count else scores


def looks_heavy_tailed(tail: Array) -> bool:
    """Say whether ``exp(score)`` seems to lack a variance, given the top scores.

    A generalised Pareto law is fitted to the scores by probability-weighted moments.
    A positive shape leaves no exponential moment at all; near shape 0, the variance
    is lost once the mean excess passes 1/2.
    """
    tail = np.unique(tail[np.isfinite(tail)].round(9))
    if len(tail) <= _SHORTEST_TAIL:
        return False
    excess = tail[1:] - tail[0]
    count, mean = len(excess), excess.mean()
    weighted = excess @ np.linspace(1, 0, count) / count
    shape = 2 - mean / (mean - 2 * weighted)
    errors = shape * np.sqrt(count) / 1.15
    return bool(errors > 2.5 or (errors > 1 and mean > 0.5))


def event_distance(data: Dataset, free: Array) -> float:
    """Return the Mahalanobis distance of the events' mean from the majority."""
    rows = data.rows
    distance = _distance(data.grams[0], data.event_sum, free)
    small = rows.n_rows * rows.n_columns**2 <= _EXACT_DISTANCE_WORK
    if data.sample is not None and (small or np.isinf(distance)):
        return _distance(rows.reduce(class_grams)[0], data.event_sum, free)
    return distance


def _distance(gram: Array, event_sum: Array, free: Array) -> float:
    factor = Cholesky(gram / gram[0, 0], free)
    if factor.singular:
        return np.inf
    gap = event_sum / event_sum[0] - gram[0] / gram[0, 0]
    return float(np.sqrt(max(gap @ factor.solve(gap), 0)))
