"""Batched Newton steps, for refits that change the Hessian beyond recognition.

In nearly separated data most rows have no curvature until a refit pushes against them.
"""

from dataclasses import dataclass

import numpy as np

from ..._linalg.matrices import row_dots
from ..._linalg.precision import HALF_PRECISION, SUM_ROUNDING
from ..._typing import Array
from ..losses import softplus
from .base_fit import BaseFit
from .descent import Stopping, descend
from .whiteners import ExactWhitener

# Past this many products of pairs of columns, a Hessian costs more than the Python
# around it, and nothing is gained by forming many at once.
_MOST_PRODUCTS = 2**22
_TILE_VALUES = 2**16
# The last step is not evaluated, and squares an error of this share of ``tol``.
_TOL_SHARE = 1e-2


def suits_newton(base: BaseFit) -> bool:
    """Say whether the training rows are few enough for ``newton_refits``."""
    products = len(base.rows) * len(base.free) ** 2 / 2
    return isinstance(base.whitener, ExactWhitener) and 0 < products <= _MOST_PRODUCTS


@dataclass(frozen=True)
class _Refits:
    """The objectives of refits with the signed rows ``z``, in whitened coordinates."""

    base: BaseFit
    rows: Array
    margins: Array
    products: Array
    ridge: Array
    z: Array
    start: Array
    weight: float

    @classmethod
    def of(cls, base: BaseFit, z: Array, start: Array, weight: float) -> "_Refits":
        assert isinstance(base.whitener, ExactWhitener)
        block, whitener = base.rows, base.whitener.matrix
        signs = np.where(block.is_event, 1.0, -1.0)
        rows = block.scores(whitener) * signs[:, None]
        first, second = np.triu_indices(z.shape[1])
        columns = np.ascontiguousarray(rows.T)
        products = (columns * block.weights)[first] * columns[second]
        ridge = base.penalty.gradient(whitener.T) @ whitener
        margins = signs * block.scores(base.theta)
        return cls(base, rows, margins, products, ridge, z, start, weight)

    def evaluate(
        self, index: Array, steps: Array, with_hessians: bool
    ) -> tuple[Array, Array, Array]:
        """Return the values, gradients and Hessians."""
        size = max(_TILE_VALUES // len(self.rows), 32)
        parts = [self._sums(steps[i : i + size]) for i in range(0, len(steps), size)]
        values, gradients, packed = map(np.concatenate, zip(*parts, strict=True))
        z, thetas = self.z[index], self.base.moved(steps)
        penalties = self.base.penalty.gradient(thetas)
        own = softplus(-self.start[index] - row_dots(z, steps))
        loss, residual, curvature = (self.weight * each for each in own)
        values += loss + row_dots(penalties, thetas) / 2
        gradients += self.base.whitener.whiten(penalties) - residual[:, None] * z
        places = np.zeros(self.ridge.shape, dtype=np.intp)
        places[np.triu_indices(len(places))] = np.arange(len(self.products))
        hessians = packed[:, np.maximum(places, places.T)] + self.ridge
        hessians += (curvature[:, None] * z)[:, :, None] * z[:, None]
        return values, gradients, hessians

    def _sums(self, steps: Array) -> tuple[Array, Array, Array]:
        loss, residual, curvature = softplus(-self.margins - steps @ self.rows.T)
        weights = self.base.rows.weights
        gradients = -(residual * weights) @ self.rows
        return loss @ weights, gradients, curvature @ self.products.T


def newton_refits(
    base: BaseFit, z: Array, start: Array, weight: float, tol: float, max_iter: int
) -> tuple[Array, Array]:
    """Return each refit's step, and whether it has converged."""
    refits = _Refits.of(base, z, start, weight)
    stopping = Stopping(weight * (_TOL_SHARE * tol) ** 2, SUM_ROUNDING, max_iter, 1)
    minima = descend(refits.evaluate, np.zeros(z.shape), stopping)
    # Beside so great a curvature, a small one would be lost in rounding.
    hessians = refits.evaluate(np.arange(len(z)), minima.points, True)[2]
    resolved = np.einsum("kii->k", hessians) < 1 / HALF_PRECISION
    return minima.points, minima.converged & resolved
