"""Columns of a bare matrix that cannot change one at a time."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.sparse.csgraph import connected_components

from .._data.columns import column_bounds, has_inner_value
from .._linalg.matrices import with_ones
from .._linalg.precision import THIRD_PRECISION
from .._typing import Array

# Two flags are levels of one factor if this many rows should have had both, and none
# has. Chance does that once in 20,000 times. A rare flag joins them at once in 20.
_EVIDENT, _LIKELY = 10.0, 3.0
_FEWEST_ROWS = 5


class Ties(NamedTuple):
    """A number for each column, shared by the levels of a factor.

    ``tangled`` are some columns that are tied in another way, if there are any.
    """

    factors: Array
    tangled: list[int]


def find_ties(X: Array) -> Ties:
    """Look at some dense rows for dummies, products and powers."""
    low, high = column_bounds(X)
    flags = ~has_inner_value(X, low, high) & (low < high)
    marks = 1.0 * (X == high) * flags
    both, counts = marks.T @ marks, marks.sum(axis=0)
    evident = (both == 0) & (np.outer(counts, counts) > _EVIDENT * len(X))
    factors = connected_components(evident)[1]
    for factor in np.flatnonzero(np.bincount(factors) > 1):
        for other in np.flatnonzero(flags & (np.bincount(factors)[factors] == 1)):
            inside = factors == factor
            expected = counts[other] * counts[inside].sum() / len(X)
            if expected > _LIKELY and not both[other, inside].any():
                factors[other] = factor
        levels = np.flatnonzero(factors == factor)
        apart = not np.triu(both[np.ix_(levels, levels)], 1).any()
        if not (apart and (low[levels] == 0).all() and (high[levels] == 1).all()):
            return Ties(factors, levels.tolist())
    return Ties(factors, _products(X, flags & (low == 0), both))


def _products(X: Array, flags: Array, both: Array) -> list[int]:
    """Return columns of which some give another as a product, in any units."""
    spread = X.std(axis=0)
    Z = (X - X.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    if len(Z) < Z.shape[1] + _FEWEST_ROWS:
        return []
    # Only what lies in the columns' span is orthogonal to a random residual of theirs.
    A, noise = with_ones(Z), np.random.default_rng(0).normal(size=(len(Z), 3))
    noise -= A @ np.linalg.lstsq(A, noise)[0]
    moments = np.abs([(Z.T * each) @ Z for each in noise.T]).max(axis=0)
    spanned = moments < THIRD_PRECISION * np.sqrt(len(Z))
    spanned &= ~(np.outer(flags, flags) & (both < _FEWEST_ROWS))
    for i, j in np.argwhere(np.triu(spanned, 1)).tolist():
        product = Z[:, i] * Z[:, j]
        own = A[:, [0, i + 1, j + 1]]
        rest = product - own @ np.linalg.lstsq(own, product)[0]
        if rest.std() > THIRD_PRECISION**0.5 * product.std():
            others = np.abs(np.linalg.lstsq(A, product)[0][1:])
            others[[i, j]] = 0
            return sorted({i, j, int(others.argmax())})
    return _powers(Z, flags)


def _powers(Z: Array, flags: Array) -> list[int]:
    """Return two standardised columns, of which one is a cubic in the other."""
    for i in np.flatnonzero(~flags & Z.any(axis=0)).tolist():
        basis = orth(np.vander(Z[:, i], 4))
        explained = np.square(basis.T @ Z).sum(axis=0) / len(Z)
        # A mere copy is aliased, and so has no effect of its own.
        tied = (explained > 1 - THIRD_PRECISION**2) & (
            np.abs(Z[:, i] @ Z) < (1 - THIRD_PRECISION**2) * len(Z)
        )
        if tied.any():
            return sorted([i, int(tied.argmax())])
    return []
