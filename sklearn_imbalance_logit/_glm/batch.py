"""Solve many perturbed fits at once, by proximal quasi-Newton steps in a trust region.

Each problem is to minimise ``f(point) + h(normal @ point)``, in coordinates that whiten
the base fit's Hessian, so that the identity is a good first guess at that of ``f``:

==================  =========================  ==============================
problem             ``f``                      ``h``
==================  =========================  ==============================
a profile or bound  the deviance               holds the term where it starts
an SMP refit        the training objective     the added row's loss
a left-out group    the other rows' objective  none
==================  =========================  ==============================

An iteration takes ``f`` as quadratic and keeps ``h`` exact, which leaves one scalar
equation (Lee, Sun and Saunders, 2014). Each problem stops by itself, so no result
depends on the rest of the batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._linalg.precision import EPS, HALF_PRECISION, SUM_ROUNDING, TINY
from .._typing import Array
from .line_search import SUFFICIENT_DECREASE

_GROWTH, _DEEPEST_CUT = 4.0, 0.1

# Values, gradients and Hessians. Without values, a slope is taken to grow as a square.
Derivatives = tuple[Array | None, Array, Array | None]


class Proposals(NamedTuple):
    """Some problems' current points, and the steps to the minima of their models.

    Attributes
    ----------
    problems : their positions in the batch.
    values, gradients : those of ``f`` at the points.
    falls : the squares of the Newton decrements.
    forces : minus the derivative of ``h`` after the step, or Lagrange's multiplier.
    influences : the derivative of the step in that force.
    """

    problems: Array
    points: Array
    values: Array
    gradients: Array
    steps: Array
    falls: Array
    forces: Array
    influences: Array

    @classmethod
    def trial(
        cls, gradients: Array, steps: Array, falls: Array, forces: Array
    ) -> "Proposals":
        """Return first steps, which come from no model of the solver's own."""
        unused = np.empty(0)
        return cls(unused, unused, unused, gradients, steps, falls, forces, unused)


@dataclass(frozen=True)
class Batch:
    """What defines the problems. Callables are given the positions of those meant.

    Attributes
    ----------
    evaluate : gives ``f`` at a point of each, with its Hessian if that is asked for.
    is_solved : marks the proposals that are good enough.
    force : solves for ``h``, given the least of ``f`` along the normal and the variance
        there. None holds ``normal @ point`` fixed.
    hessian_period : the iterations between Hessians. BFGS updates fill the others.
    radius : the longest first step.
    noise : a rise in ``f`` that may be rounding.
    room : the share of a refused step that is known to be safe, or else 1.
    """

    evaluate: Callable[[Array, Array, bool], Derivatives]
    is_solved: Callable[[Proposals], Array]
    max_iter: int
    force: Callable[[Array, Array, Array], Array] | None = None
    hessian_period: float = np.inf
    radius: float = np.inf
    noise: float = 0.0
    room: Callable[[Array, Array], Array] | None = None


# A trial step may overflow, and is then refused.
@np.errstate(all="ignore")
def descend(
    batch: Batch, starts: Array, normals: Array, first: Proposals | None = None
) -> tuple[Proposals, Array]:
    """Return each problem's last proposal, and whether that solves it.

    ``first`` are steps to try from the ``starts``, where the gradients are known.
    """
    known = first and (None, first.gradients, None)
    state = _State(batch, starts, normals, known)
    if first is not None:
        state.move(first, False)
    last: Proposals | None = None
    solved = np.zeros(len(starts), dtype=bool)
    for iteration in range(1 + bool(first), batch.max_iter + 2):
        proposals = state.propose()
        done = batch.is_solved(proposals)
        leaving = done | (state.radius < SUM_ROUNDING) | (iteration > batch.max_iter)
        going = (~leaving).nonzero()[0]
        if len(going) < len(done) or not len(done):
            # Those that go on are written again when they leave.
            solved[state.problems] = done
            if last is None:
                last = proposals
            else:
                for whole, part in zip(last, proposals, strict=True):
                    whole[state.problems] = part
            if not len(going):
                break
            state.keep(going)
            proposals = Proposals(*(each.take(going, axis=0) for each in proposals))
        state.move(proposals, iteration % batch.hessian_period == 0)
    assert last is not None
    return last, solved


class _State:
    """The unsolved problems, with a model of each one's ``f``.

    ``pairs`` holds each gradient above its normal, and ``images`` their products with
    the inverse of the model's Hessian.
    """

    def __init__(
        self, batch: Batch, starts: Array, normals: Array, first: Derivatives | None
    ) -> None:
        self.batch, self.points = batch, starts.copy()
        self.problems = np.arange(len(starts))
        self.is_newton = batch.hessian_period == 1
        values, gradients, hessians = first or batch.evaluate(
            self.problems, starts, self.is_newton
        )
        self.values = np.zeros(len(starts)) if values is None else values
        self.pairs = np.empty((len(starts), 2, starts.shape[1]))
        self.pairs[:, 0], self.pairs[:, 1] = gradients, normals
        self.images = _solve(hessians, self.pairs)
        self.inverses = _Inverses(starts)
        self.radius = np.full(len(starts), batch.radius)

    def keep(self, index: Array) -> None:
        for name in ("problems", "points", "values", "pairs", "images", "radius"):
            setattr(self, name, getattr(self, name).take(index, axis=0))
        self.inverses.keep(index)

    def propose(self) -> Proposals:
        """Minimise each model."""
        gradients, normals = self.pairs[:, 0], self.pairs[:, 1]
        influences = self.images[:, 1]
        drifts, variances = np.vecdot(self.images, normals[:, None]).T
        if self.batch.force is None:
            variances += TINY
            forces = drifts / variances
        else:
            positions = np.vecdot(normals, self.points) - drifts
            forces = self.batch.force(self.problems, positions, variances)
        steps = forces[:, None] * influences - self.images[:, 0]
        if self.batch.force is None:
            # Rounding must not move a constraint, since an outlier may lie just beyond.
            steps -= (np.vecdot(steps, normals) / variances)[:, None] * influences
        falls = np.vecdot(forces[:, None] * normals - gradients, steps)
        known = self.problems, self.points, self.values, gradients
        return Proposals(*known, steps, falls, forces, influences)

    def move(self, proposals: Proposals, with_hessians: bool) -> None:
        """Try each step as far as it is trusted, and learn from it."""
        batch = self.batch
        lengths = np.sqrt(np.vecdot(proposals.steps, proposals.steps))
        shares = np.fmin(self.radius / lengths, 1)
        steps, lengths = shares[:, None] * proposals.steps, shares * lengths
        points, falls = self.points + steps, shares * proposals.falls
        values, gradients, hessians = batch.evaluate(
            self.problems, points, self.is_newton
        )
        changes = gradients - self.pairs[:, 0]
        bends = np.vecdot(changes, steps)
        # A convex h rises by no more than its tangent at the step's end says.
        if values is None:
            rises, values = bends / 3 - falls, self.values
        else:
            pulled = proposals.forces * np.vecdot(self.pairs[:, 1], steps)
            rises = values - self.values - (pulled if batch.force else 0)
        # Where values are lost in rounding, the slope still tells which way is down.
        good = rises <= np.where(
            bends < falls, batch.noise, -SUFFICIENT_DECREASE * falls
        )
        self.radius = _GROWTH * lengths + np.where(shares == 1, batch.radius, 0)
        if len(bad := (~good).nonzero()[0]):
            back = _retreat(rises[bad], falls[bad], (bends - falls)[bad])
            room = batch.room(self.points[bad], steps[bad]) if batch.room else 1
            self.radius[bad] = np.where(room < 1, room, back) * lengths[bad]
            points[bad], values[bad] = self.points[bad], self.values[bad]
            gradients[bad] = self.pairs[bad, 0]
            # A secant far up a deviance would make the next decrement look tiny.
            if batch.force is None:
                changes[bad] = 0
        self.points, self.values, self.pairs[:, 0] = points, values, gradients
        if hessians is not None:
            earlier, self.images = self.images[bad], _solve(hessians, self.pairs)
            self.images[bad] = earlier
        elif with_hessians:
            hessians = batch.evaluate(self.problems, points, True)[2]
            self.inverses = _Inverses(points, hessians)
            self.images = self.inverses.times(self.pairs)
        else:
            self.images = self.inverses.update(steps, changes, self.pairs)


def _retreat(rises: Array, falls: Array, slopes: Array) -> Array:
    """Return the share of each refused step to try next.

    That is where the tangents at its ends meet or, after a steeper rise than a kink's,
    the least of a parabola.
    """
    kink = np.maximum((slopes - rises) / (slopes + falls), _DEEPEST_CUT**2)
    parabola = np.fmax(falls / (2 * (rises + falls)), _DEEPEST_CUT)
    return np.minimum(np.where((slopes < 4 * rises) & (kink < 1), kink, parabola), 0.5)


class _Inverses:
    """BFGS inverse Hessians: ``base``, and ``outer(a, b) + outer(b, a)`` an update.

    ``updates`` holds each problem's ``a`` and ``b`` in alternate rows.
    """

    def __init__(self, points: Array, hessians: Array | None = None) -> None:
        self.base = None if hessians is None else np.linalg.inv(_padded(hessians))
        self.updates = np.empty((len(points), 0, points.shape[1]))

    def times(self, vectors: Array) -> Array:
        """Multiply each problem's rows of ``vectors``."""
        images = vectors if self.base is None else vectors @ self.base
        return (
            images + _products(self.updates, vectors) if self.updates.size else images
        )

    def keep(self, index: Array) -> None:
        self.base = None if self.base is None else self.base[index]
        self.updates = self.updates.take(index, axis=0)

    def update(self, steps: Array, changes: Array, vectors: Array) -> Array:
        """Learn from the gradients' ``changes``, and then multiply some ``vectors``."""
        products = self.times(np.concatenate([changes[:, None], vectors], axis=1))
        images = products[:, 0]
        bends, squares = np.vecdot(changes, steps), np.vecdot(steps, steps)
        rates, gains = 1 / bends, (1 + np.vecdot(changes, images) / bends) / 2
        update = np.empty((len(steps), 2, steps.shape[1]))
        update[:, 0] = steps
        np.multiply(rates[:, None], gains[:, None] * steps - images, out=update[:, 1])
        # A step that met no curvature, or a wall of it, would leave no digits.
        update[~((HALF_PRECISION * squares < bends) & (bends < squares / EPS))] = 0
        self.updates = np.concatenate([self.updates, update], axis=1)
        return products[:, 1:] + _products(update, vectors)


def _products(updates: Array, vectors: Array) -> Array:
    """Return what some updates add to an inverse's products with ``vectors``."""
    shares = vectors @ updates.mT
    return shares.take(np.arange(shares.shape[2]) ^ 1, axis=2) @ updates


def _solve(hessians: Array | None, pairs: Array) -> Array:
    if hessians is None:
        return pairs.copy()
    return np.linalg.solve(_padded(hessians), pairs.mT).mT


def _padded(hessians: Array) -> Array:
    """Add to each Hessian, in place, the least ridge that rounding calls for."""
    diagonals = np.einsum("kii->ki", hessians)
    diagonals += 8 * EPS * (1 + diagonals.sum(axis=1, keepdims=True))
    return hessians
