"""Proximal quasi-Newton steps, for many refits that each add one row.

In whitened coordinates, adding the signed row ``z`` at the weight ``k`` moves the
parameters by the ``step`` at which the training gradient is ``k * r * z``. Here ``r``
is the row's residual: the refit's probability of the other label. Each iteration
models that gradient as linear, by BFGS updates of the identity, and keeps the added
row's own loss exact, which leaves one scalar equation.
"""

from typing import NamedTuple

import numpy as np

from ..._linalg.matrices import row_dots
from ..._linalg.precision import TINY
from ..._typing import Array
from .bfgs import Inverses, pair_products
from .margin import settle_margin

# A step is refused if it meets this many times the curvature that was expected. On a
# quadratic loss it would then rise by as much as it should have fallen.
_OVERSHOOT = 3.0


class Proposal(NamedTuple):
    """Each model's minimum ``step``, which lies ``move`` from the model's centre.

    ``residual`` and ``margin`` are the added row's there. With that residual, the refit
    descends along ``slope`` at the centre.
    """

    step: Array
    move: Array
    slope: Array
    residual: Array
    margin: Array


def first_proposal(z: Array, start: Array, weight: float, gradient: Array) -> Proposal:
    """Return the refits under the base fit's own Hessian and ``gradient``."""
    residual, margin = settle_margin(start - z @ gradient, weight * row_dots(z, z))
    step = weight * residual[:, None] * z - gradient
    return Proposal(step, step, step, residual, margin)


class Iteration:
    """The models of some refits, centred at first on the base fit.

    ``vectors`` holds the training gradient at each ``centre`` above the added row, and
    ``images`` their products with the inverse of the model's Hessian.
    """

    def __init__(
        self, z: Array, start: Array, weight: float, gradient: Array, guess: Proposal
    ) -> None:
        self.start, self.weight, self.proposal = start, weight, guess
        self.centre, self.inverses = np.zeros(z.shape), Inverses(None)
        self.vectors = np.empty((len(z), 2, z.shape[1]))
        self.vectors[:, 0], self.vectors[:, 1] = gradient, z
        self.images = self.vectors.copy()

    @property
    def gradient(self) -> Array:
        return self.vectors[:, 0]

    def advance(self, gradient: Array) -> None:
        """Learn from the training gradient at each proposal, and propose again."""
        step, move, slope = self.proposal[:3]
        change = gradient - self.gradient
        refused = ~(row_dots(move, change) <= _OVERSHOOT * row_dots(move, slope))
        pair, image = self.inverses.update(move, change)
        if refused.any():
            step = np.where(refused[:, None], self.centre, step)
            gradient[refused], image[refused] = self.gradient[refused], 0
        self.centre, self.vectors[:, 0] = step, gradient
        self.images[:, 0] += image
        self.images += pair_products(pair, self.vectors)
        self.proposal = self._minimum()

    def _minimum(self) -> Proposal:
        z, newton, influence = self.vectors[:, 1], self.images[:, 0], self.images[:, 1]
        residual, margin = settle_margin(
            self.start + row_dots(z, self.centre) - row_dots(z, newton),
            self.weight * row_dots(z, influence),
            self.proposal.residual,
        )
        force = self.weight * residual[:, None]
        move, slope = force * influence, force * z
        move -= newton
        slope -= self.gradient
        return Proposal(self.centre + move, move, slope, residual, margin)

    def flatness(self, first_gradient: Array) -> Array:
        """Return the inverse of the mean curvature on the way to each centre."""
        bend = row_dots(self.centre, self.gradient) - self.centre @ first_gradient
        return row_dots(self.centre, self.centre) / (np.abs(bend) + TINY)

    def keep(self, index: Array) -> None:
        """Drop all but some of the refits."""
        self.start, self.centre = self.start[index], self.centre[index]
        self.vectors, self.images = self.vectors[index], self.images[index]
        self.proposal = Proposal(*(part[index] for part in self.proposal))
        self.inverses.keep(index)
