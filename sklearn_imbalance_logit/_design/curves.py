"""The basis of a smooth term in one numeric variable.

The variable is read as the normal score of its rank, in bins. So its units, its skew
and its wild values do not matter. The prior on its curve is a line in that score plus a
Brownian motion. The columns are that prior's principal components over the training
rows, each scaled so that its slope has a variance of 1.
"""

import numpy as np
from scipy.special import ndtri

from .._typing import Array
from .features import Tabulated

# The constants of the prior were chosen by held-out log loss, on half of the frames of
# benchmarks/frames.py. Scores are flat beyond the first, in bins as wide as the second.
_FURTHEST = 2.75
_BIN = _FURTHEST / 32
# The Brownian motion's variance for each unit of the score. The line's slope has a
# variance of 1 for two standard deviations or, if that is more, for half the range.
_ROUGHNESS = 0.25
# A component is dropped if the events hold under this share of its prior's information.
_FAINT = 0.05


def learn_curve(
    name: str, x: Array, weight: Array | None, n_events: float, most: int
) -> Tabulated:
    """Return at most so many columns of a curve, and one for any missing values."""
    known = ~np.isnan(x)
    edges, points, scores, shares = _bins(
        x[known], None if weight is None else weight[known]
    )
    variances, vectors = np.linalg.eigh(
        _prior(scores, shares) * np.sqrt(np.outer(shares, shares))
    )
    count = int(np.clip(np.count_nonzero(variances * n_events > _FAINT), 1, most))
    kept = slice(-1, -1 - min(count, len(shares) - 1), -1)
    basis = vectors[:, kept] * np.sqrt(variances[kept] / shares[:, None])
    # A missing value is at the curve's mean, which is zero.
    basis = np.pad(basis * np.where(basis[-1] < 0, -1, 1), [(0, 1), (0, 0)])
    if not known.all():
        flag = (np.arange(len(basis)) == len(shares)) - np.average(
            ~known, weights=weight
        )
        basis = np.column_stack([basis, flag])
    return Tabulated(name, True, basis, edges, points)


def _bins(x: Array, weight: Array | None) -> tuple[Array, ...]:
    """Return the edges between the bins, and each bin's median, score and share."""
    if not len(x):
        return np.empty(0), np.zeros(1), np.zeros(1), np.ones(1)
    if weight is None:
        values, masses = np.unique(x, return_counts=True)
    else:
        values, places = np.unique(x, return_inverse=True)
        masses = np.bincount(places, weight)
    scores = ndtri((masses.cumsum() - masses / 2) / masses.sum())
    scores = _BIN * np.rint(np.clip(scores, -_FURTHEST, _FURTHEST) / _BIN)
    first = np.flatnonzero(np.diff(scores, prepend=-np.inf))
    edges = values[first[1:] - 1] / 2 + values[first[1:]] / 2
    totals = np.add.reduceat(masses, first)
    points = values[masses.cumsum().searchsorted(totals.cumsum() - totals / 2)]
    return edges, points, scores[first], totals / totals.sum()


def _prior(scores: Array, shares: Array) -> Array:
    """Return the covariance of a curve whose mean over the rows is zero."""
    centered = scores - shares @ scores
    if len(scores) <= 2:
        return np.outer(centered, centered) / (np.ptp(scores) or 1) ** 2
    motion = -_ROUGHNESS / 2 * np.abs(scores[:, None] - scores)
    motion -= shares @ motion
    motion -= (motion @ shares)[:, None]
    unit = max(4 * shares @ centered**2, np.ptp(scores) ** 2 / 4)
    return motion + np.outer(centered, centered) / unit
