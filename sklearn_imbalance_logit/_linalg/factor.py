"""The Cholesky factor of a Hessian."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from .._typing import Array
from .matrices import least
from .precision import SUM_ROUNDING, TINY

# Past this many columns no d x d matrix is formed.
MAX_MATRIX_WIDTH = 2500
# A squared pivot under this, on a unit diagonal, is taken for rounding error.
SMALLEST_PIVOT = 8 * SUM_ROUNDING
# Beside this, a diagonal entry under ``TINY`` leaves too small a pivot to be used.
_VANISHING = 8 * TINY / SUM_ROUNDING


def unit_scale(diagonal: Array) -> Array:
    """Return the factors that bring a diagonal to 1, with 1 where it vanishes."""
    return np.where(diagonal > TINY, diagonal, 1.0) ** -0.5


class Cholesky:
    """A Cholesky factor of the Hessian's free part.

    ``pivot`` is the least share of a column's square that the earlier ones leave.
    A singular matrix gets the least ridge that lets it be factored. Rounding errors do
    not depend on the columns' scales, so those are left as they are.
    """

    def __init__(self, hessian: Array, free: Array) -> None:
        self.free = free
        self.size = len(hessian)
        matrix = (
            hessian if len(free) == self.size else hessian.take(free, 0).take(free, 1)
        )
        self.lower, failed = lapack.dpotrf(matrix, True)
        self.pivot = 0.0
        if not failed:
            shares = self.lower.diagonal() ** 2 / (matrix.diagonal() + _VANISHING)
            self.pivot = least(shares, 1.0)
        self.singular = not self.pivot > SMALLEST_PIVOT
        ridge, failed = SUM_ROUNDING, self.pivot < SUM_ROUNDING / 8
        while failed and ridge < 100:
            padded = matrix + np.diag(ridge / unit_scale(matrix.diagonal()) ** 2)
            self.lower, failed = lapack.dpotrf(padded, True)
            ridge *= 10

    def solve(self, right: Array) -> Array:
        """Solve for a vector or for columns. Outside ``free`` the solution is zero."""
        if len(self.free) == self.size and right.size:
            return lapack.dpotrs(self.lower, right, True)[0]
        solution = np.zeros(right.shape)
        if len(self.free) and right.size:
            solution[self.free] = lapack.dpotrs(self.lower, right[self.free], True)[0]
        return solution

    def inverse(self) -> Array:
        """Return the inverse, which is zero outside the free coordinates."""
        return self._inverse

    @cached_property
    def _inverse(self) -> Array:
        inverse = self.whitener @ self.whitener.T
        inverse.flags.writeable = False
        return inverse

    @cached_property
    def whitener(self) -> Array:
        """``W``, a column a free coordinate, with ``W @ W.T`` the inverse."""
        whitener = np.zeros((self.size, len(self.free)))
        if len(self.free):
            whitener[self.free] = lapack.dtrtri(self.lower, True)[0].T
        return whitener

    def to_white(self, theta: Array) -> Array:
        """Return the point, or the columns of points, that ``whitener`` maps there."""
        return self.lower.T @ theta[self.free]

    @property
    def inflation(self) -> float:
        """The sum of the columns' variance inflation factors."""
        squares = np.square(self.lower).sum(axis=1)
        return float(squares @ np.square(self.whitener[self.free]).sum(axis=1))

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())
