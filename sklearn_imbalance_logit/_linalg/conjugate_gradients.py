"""Linear systems that are too large to factor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._typing import Array
from .factor import SMALLEST_PIVOT, Cholesky, unit_scale
from .precision import EPS

_MAX_GRADIENT_STEPS = 500
# However columns are correlated, a ridge with this share of each diagonal entry keeps
# the steps to a few hundred. Columns with less, such as unscaled numbers among sparse
# levels, are whitened together, or the steps would not converge.
_LEAST_RIDGE_SHARE, _LARGEST_BLOCK = 1e-4, 256


@dataclass(frozen=True)
class Diagonal:
    """An approximate whitener for wide data: centre the columns, then scale them."""

    center: Array
    scale: Array

    @classmethod
    def of(cls, first_row: Array, diagonal: Array, free: Array) -> "Diagonal":
        """Build it from the Hessian's intercept row and diagonal."""
        center = np.zeros(len(diagonal))
        if len(free) and free[0] == 0:
            center[1:] = first_row[1:] / diagonal[0]
        centered = diagonal - center * first_row
        scale = np.zeros(len(diagonal))
        scale[free] = unit_scale(np.maximum(centered, SMALLEST_PIVOT * diagonal))[free]
        return cls(center, scale)

    def least_penalized(self, prior: Array) -> Array:
        """Return the coordinates that owe the least to their ``prior`` precision."""
        share = prior * self.scale**2
        some = np.flatnonzero((share > 0) & (share < _LEAST_RIDGE_SHARE))
        return some[np.argsort(share[some])[:_LARGEST_BLOCK]]

    def whiten(self, vectors: Array) -> Array:
        """Return ``vectors @ W``."""
        return (vectors - vectors[..., :1] * self.center) * self.scale

    def unwhiten(self, vectors: Array) -> Array:
        """Return ``vectors @ W.T``."""
        result = vectors * self.scale
        result[..., 0] -= result @ self.center
        return result


@dataclass(frozen=True)
class BlockDiagonal(Diagonal):
    """A ``Diagonal``, followed by an exact whitener of a few correlated columns."""

    columns: Array
    whitener: Array

    @classmethod
    def around(cls, base: Diagonal, columns: Array, hessian: Array) -> "BlockDiagonal":
        """Build it from the Hessian of the intercept and those columns."""
        scale = base.scale[columns]
        centered = hessian[1:, 1:] - np.outer(base.center[columns], hessian[0, 1:])
        factor = Cholesky(centered * scale * scale[:, None], np.arange(len(columns)))
        return cls(base.center, base.scale, columns, factor.whitener)

    def whiten(self, vectors: Array) -> Array:
        result = super().whiten(vectors)
        result[..., self.columns] = result[..., self.columns] @ self.whitener
        return result

    def unwhiten(self, vectors: Array) -> Array:
        vectors = vectors.copy()
        vectors[..., self.columns] = vectors[..., self.columns] @ self.whitener.T
        return super().unwhiten(vectors)


@dataclass(frozen=True)
class ConjugateGradients:
    """Solves by products with the Hessian, each of which is a pass over the data."""

    product: Callable[[Array], Array]
    preconditioner: Diagonal
    singular = False

    def solve(self, vector: Array) -> Array:
        """Return a solution that grows more accurate as ``vector`` shrinks."""
        whiten, unwhiten = self.preconditioner.whiten, self.preconditioner.unwhiten
        residual = whiten(vector)
        direction, solution = residual, np.zeros(len(vector))
        size = residual @ residual
        goal = size * np.clip(np.sqrt(size), 1e-6, 1e-2)
        for _ in range(_MAX_GRADIENT_STEPS):
            if size <= goal:
                break
            image = whiten(self.product(unwhiten(direction)))
            bend = direction @ image
            if not bend > 64 * EPS * (direction @ direction):
                return unwhiten(solution if solution.any() else direction)
            solution += size / bend * direction
            residual = residual - size / bend * image
            previous, size = size, residual @ residual
            direction = residual + size / previous * direction
        return unwhiten(solution)


Curvature = Cholesky | ConjugateGradients
