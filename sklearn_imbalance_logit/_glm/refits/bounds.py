"""How far a whitened step can move the Hessian from the identity.

A training row is ``a`` in whitened coordinates, with the weighted curvature ``w``. A
step changes ``w`` by at most the factor ``exp(|a @ step|)`` (Bach, 2010).

Each bound's ``drift`` gives two figures for steps within a ``radius``: the norm of the
Hessian's change, and the factor by which its inverse can have grown.
"""

from dataclasses import dataclass

import numpy as np

from ..._linalg.precision import TINY
from ..._typing import Array

# Step lengths at which the quadratic forms are stored.
RADII = np.array([0, 0.3, 1, 3])
_POSITIONS = np.arange(len(RADII), dtype=float)
# One outlying row can make either bound astronomical, and no iteration could then meet
# it. Past this, a refit goes by the least curvature that it has met on its way.
_LARGEST_INFLATION = 32.0


@dataclass(frozen=True)
class FormBound:
    """``sum(w * |a|**2 * exp(r * |a|) * outer(a, a))`` for each of ``RADII``.

    By the Cauchy-Schwarz inequality, the root of a step's form bounds the change. Terms
    that would overflow are cut down, by at most the factors ``exp(log_excess)``.
    """

    matrices: Array
    log_excess: Array

    def forms(self, step: Array, radius: Array) -> tuple[Array, Array]:
        """Return each step's form at a radius of 0, and a bound on it at ``radius``."""
        images = (step @ self.matrices).reshape(len(step), len(RADII), step.shape[1])
        forms = np.abs(np.einsum("irj,ij->ir", images, step)) + TINY
        # The form's logarithm is convex in the radius, so chords lie above it.
        position = np.interp(radius, RADII, _POSITIONS)
        shares = np.maximum(1 - np.abs(position - _POSITIONS[:, None]), 0)
        chord = np.exp(np.einsum("ri,ir->i", shares, np.log(forms) + self.log_excess))
        return forms[:, 0], np.where(radius <= RADII[-1], chord, np.inf)

    def drift(self, step: Array, radius: Array) -> tuple[Array, Array]:
        near, far = self.forms(step, radius)
        return np.sqrt(far), np.fmin(np.exp(np.sqrt(near)), _LARGEST_INFLATION)


@dataclass(frozen=True)
class LengthBound:
    """The greatest ``|a|``: a cruder bound, where the forms would cost too much."""

    longest: float

    def drift(self, step: Array, radius: Array) -> tuple[Array, Array]:
        change = np.expm1(self.longest * radius)
        return change, np.fmin(1 + change, _LARGEST_INFLATION)


@dataclass(frozen=True)
class RidgeBound:
    """Under a whitener that is not exact, only the ``least`` eigenvalue is known."""

    least: float

    @property
    def inflation(self) -> float:
        """The norm of the inverse Hessian at the base fit."""
        return 1 / max(self.least, _LARGEST_INFLATION**-2)

    def drift(self, step: Array, radius: Array) -> tuple[Array, Array]:
        # The refit may itself halve the curvature.
        return np.full(len(step), np.inf), np.full(len(step), 2 * self.inflation)


Bound = FormBound | LengthBound | RidgeBound
