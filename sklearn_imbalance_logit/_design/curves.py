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
_ROUGHNESS = 0.2
# A component is dropped if the events hold under this share of its prior's information.
_FAINT = 0.05
# An edge is not quite halfway, where a new value on the same grid would fall.
_BELOW = 0.5 + 1 / 139


def learn_curve(
    name: str, x: Array, ranked: Array, weight: Array | None, n_events: float, most: int
) -> Tabulated:
    """Return at most so many columns of a curve, and one for any missing values.

    The rows have their own ``weight``, and the weights ``ranked`` in the ranks.
    """
    known = ~np.isnan(x)
    values, places = np.unique(x[known], return_inverse=True)
    masses, plain = (
        np.bincount(places, None if w is None else w[known]) for w in (ranked, weight)
    )
    if not len(values):
        return Tabulated(name, True, np.zeros((2, 0)), np.empty(0), np.zeros(1))
    first, scores = _bins(masses)
    shares, plain = (
        np.add.reduceat(each, first) / each.sum() for each in (masses, plain)
    )
    variances, vectors = np.linalg.eigh(
        _prior(scores, shares) * np.sqrt(np.outer(shares, shares))
    )
    count = int(np.clip(np.count_nonzero(variances * n_events > _FAINT), 1, most))
    # Of a few values, even a rare one may differ greatly, so each keeps its freedom.
    kept = slice(-1, -1 - (len(shares) - 1 if len(shares) - 1 <= most else count), -1)
    basis = vectors[:, kept] * np.sqrt(variances[kept] / shares[:, None])
    basis = (basis - plain @ basis) * np.where(basis[-1] < 0, -1, 1)
    # A missing value is at the curve's mean, which is now zero.
    basis = np.pad(basis, [(0, 1), (0, 0)])
    if not known.all():
        flag = (np.arange(len(basis)) == len(shares)) - np.average(
            ~known, weights=weight
        )
        basis = np.column_stack([basis, flag])
    edges = values[first[1:] - 1] * _BELOW + values[first[1:]] * (1 - _BELOW)
    points = values[(first + np.append(first[1:], len(values)) - 1) // 2]
    return Tabulated(name, True, basis, edges, points)


def _bins(masses: Array) -> tuple[Array, Array]:
    """Return the first of some sorted values in each bin, and the bin's score."""
    scores = ndtri((masses.cumsum() - masses / 2) / masses.sum())
    scores = _BIN * np.rint(np.clip(scores, -_FURTHEST, _FURTHEST) / _BIN)
    first = np.flatnonzero(np.diff(scores, prepend=-np.inf))
    return first, scores[first]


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
