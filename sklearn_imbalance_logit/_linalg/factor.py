"""The Cholesky factor of a Hessian."""

import numpy as np
from scipy.linalg import lapack

from .._typing import Array

# Past this many columns no d x d matrix is formed.
MAX_MATRIX_WIDTH = 2500
# A squared pivot under this, on a unit diagonal, is taken for rounding error.
SMALLEST_PIVOT = 1e-12


def unit_scale(diagonal: Array) -> Array:
    """Return the factors that bring a diagonal to 1, with 1 where it vanishes."""
    return np.where(diagonal > 1e-300, diagonal, 1.0) ** -0.5


class Factor:
    """A Cholesky factor of the Hessian's free part, after scaling to a unit diagonal.

    A singular matrix gets the least ridge that lets it be factored.
    """

    def __init__(self, hessian: Array, free: Array) -> None:
        self.free = free
        self.size = len(hessian)
        matrix = hessian if len(free) == self.size else hessian[np.ix_(free, free)]
        self.scale = unit_scale(matrix.diagonal())
        matrix = matrix * self.scale * self.scale[:, None]
        self.lower, failed = lapack.dpotrf(matrix, lower=True)
        pivot = self.lower.diagonal().min(initial=1)
        self.singular = bool(failed) or not pivot**2 > SMALLEST_PIVOT
        ridge = 1e-14
        while (failed or pivot < 1e-7) and ridge < 10:
            ridge *= 10
            padded = matrix + ridge * np.eye(len(free))
            self.lower, failed = lapack.dpotrf(padded, lower=True)
            pivot = 1

    def solve(self, vector: Array) -> Array:
        """Return the solution, which is zero outside the free coordinates."""
        solution = np.zeros(self.size)
        if len(self.free):
            part = lapack.dpotrs(self.lower, vector[self.free] * self.scale, lower=True)
            solution[self.free] = part[0] * self.scale
        return solution

    def inverse(self) -> Array:
        """Return the inverse, which is zero outside the free coordinates."""
        whitener = self.whitener()
        return whitener @ whitener.T

    def whitener(self) -> Array:
        """Return ``W``, a column a free coordinate, with ``W @ W.T`` the inverse."""
        whitener = np.zeros((self.size, len(self.free)))
        if len(self.free):
            inverse = lapack.dtrtri(self.lower, lower=True)[0]
            whitener[self.free] = inverse.T * self.scale[:, None]
        return whitener
