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
    descends along ``slope`` at the centre. ``variance`` is the model's, of the margin.
    """

    step: Array
    move: Array
    slope: Array
    residual: Array
    margin: Array
    variance: Array


def first_proposal(z: Array, start: Array, weight: float, gradient: Array) -> Proposal:
    """Return the refits under the base fit's own Hessian and ``gradient``."""
    variance = row_dots(z, z)
    residual, margin = settle_margin(start - z @ gradient, weight * variance)
    step = weight * residual[:, None] * z
    step -= gradient
    return Proposal(step, step, step, residual, margin, variance)


class Iteration:
    """The models of some refits, centred at first on the base fit.

    ``vectors`` holds the training gradient at each ``centre`` above the added row, and
    ``images`` their products with the inverse of the model's Hessian. ``fall`` is the
    square of each proposal's Newton decrement, and ``rate`` that decrement's ratio to
    the one before.
    """

    def __init__(
        self, z: Array, start: Array, weight: float, gradient: Array, guess: Proposal
    ) -> None:
        self.start, self.weight, self.proposal = start, weight, guess
        self.centre, self.inverses = np.zeros(z.shape), Inverses(None)
        self.vectors = np.empty((len(z), 2, z.shape[1]))
        self.vectors[:, 0], self.vectors[:, 1] = gradient, z
        self.images = self.vectors.copy()
        self.fall, self.rate = np.abs(row_dots(guess.move, guess.slope)), np.ones(1)

    @property
    def gradient(self) -> Array:
        return self.vectors[:, 0]

    def advance(self, gradient: Array) -> None:
        """Learn from the training gradient at each proposal, and propose again."""
        step, move = self.proposal[:2]
        change = gradient - self.gradient
        refused = ~(row_dots(move, change) <= _OVERSHOOT * self.fall)
        pair, image = self.inverses.update(move, change)
        if refused.any():
            step = np.where(refused[:, None], self.centre, step)
            gradient[refused], image[refused] = self.gradient[refused], 0
        self.centre, self.vectors[:, 0] = step, gradient
        self.images[:, 0] += image
        self.images += pair_products(pair, self.vectors)
        self.proposal, earlier = self._minimum(), self.fall
        self.fall = np.abs(row_dots(self.proposal.move, self.proposal.slope))
        self.rate = np.sqrt(self.fall / (earlier + TINY))

    def _minimum(self) -> Proposal:
        z, newton, influence = self.vectors[:, 1], self.images[:, 0], self.images[:, 1]
        descent, variance = np.vecdot(self.images, z[:, None]).T
        residual, margin = settle_margin(
            self.start + row_dots(z, self.centre) - descent,
            self.weight * variance,
            self.proposal.residual,
        )
        force = self.weight * residual[:, None]
        move, slope = force * influence, force * z
        move -= newton
        slope -= self.gradient
        return Proposal(self.centre + move, move, slope, residual, margin, variance)

    def rise(self) -> Array:
        """Bound each refit's objective at the centre, less the base fit's."""
        rise, gain = np.vecdot(self.vectors, self.centre[:, None]).T
        return np.abs(rise) + self.weight * np.logaddexp(0, -self.start - gain)

    def keep(self, index: Array) -> None:
        """Drop all but some of the refits."""
        state = self.start, self.fall, self.centre, self.vectors, self.images
        kept = [part.take(index, axis=0) for part in (*state, *self.proposal)]
        self.start, self.fall, self.centre, self.vectors, self.images = kept[:5]
        self.proposal = Proposal(*kept[5:])
        self.inverses.keep(index)
