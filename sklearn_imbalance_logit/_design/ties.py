"""Columns of a bare matrix that cannot change one at a time."""

import numpy as np
from scipy.linalg import orth

from .._data.columns import column_bounds, has_inner_value
from .._inference.counts import find_factors
from .._linalg.matrices import with_ones
from .._linalg.precision import THIRD_PRECISION
from .._typing import Array

# On fewer rows, one column could be the product of two others by chance.
_FEWEST_ROWS = 5
_GLANCE_ROWS = 1000


def find_ties(X: Array, factors: Array | None) -> tuple[Array, list[int]]:
    """Look at some dense rows for dummies, products and powers.

    Returns a number for each column, shared by a factor's 0/1 levels, unless those
    ``factors`` are known already. Second come any columns that are tied in another way.
    """
    low, high = column_bounds(X)
    flags = ~has_inner_value(X, low, high) & (low < high)
    marks = 1.0 * (X == high) * flags
    both = marks.T @ marks
    seen = find_factors(both, len(X))
    factors = seen if factors is None else factors
    shared = (seen[:, None] == seen).sum(axis=0) > 1
    if (tangled := np.isinf(factors) | (shared & ((low != 0) | (high != 1)))).any():
        return factors, np.flatnonzero(tangled).tolist()
    return factors, _products(X, flags & (low == 0), both)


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
    some, varies = Z[:: len(Z) // _GLANCE_ROWS + 1], Z.any(axis=0)
    for i in np.flatnonzero(~flags & varies).tolist():
        # A few rows leave no more of a column unexplained than all of them do.
        basis = orth(np.vander(some[:, i], 4))
        left = np.square(some - basis @ (basis.T @ some)).sum(axis=0)
        if np.count_nonzero((left < 2 * THIRD_PRECISION**2 * len(Z)) & varies) < 2:
            continue
        basis = orth(np.vander(Z[:, i], 4))
        explained = np.square(basis.T @ Z).sum(axis=0) / len(Z)
        # A mere copy is aliased, and so has no effect of its own.
        tied = (explained > 1 - THIRD_PRECISION**2) & (
            np.abs(Z[:, i] @ Z) < (1 - THIRD_PRECISION**2) * len(Z)
        )
        if tied.any():
            return sorted([i, int(tied.argmax())])
    return []
