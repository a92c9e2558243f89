"""Refit for a whole batch of added rows at once, by a proximal quasi-Newton method.

In whitened coordinates, adding the signed row ``z`` at the weight ``k`` moves the
parameters by the ``step`` at which the training gradient is ``k * r * z``. Here ``r``
is the row's residual: the refit's probability of the other label. Each iteration
models that gradient as linear, by BFGS updates of the identity, and keeps the added
row's own loss exact, which leaves one scalar equation. Each refit stops by itself.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._linalg.matrices import row_dots
from ..._linalg.precision import EPS, TINY
from ..._typing import Array
from .base_fit import BaseFit
from .bfgs import Inverses
from .expansion import Stage
from .margin import settle_margin
from .stiff import newton_refits, suits_newton

_STAGE_ITERATIONS = 20
# A solve by batched Newton steps costs about this many passes. A refit is left to it
# once, after the first few, it could not finish in time even at a good rate.
_PASSES, _FIRST_PASSES, _GOOD_RATE = 50, 8, 0.55
# A step is refused if it meets this many times the curvature that was expected.
_OVERSHOOT = 3.0
# A stage is tried if what it leaves out is under this share of the step.
_USEFUL_STAGE = 0.2


class Goal(NamedTuple):
    """The weighted errors in each refit's margin and penalty may sum to ``tol``.

    Each refit has only its ``share`` of that.
    """

    margin_weight: Array
    penalty_weight: float
    share: Array
    tol: float


class _Proposal(NamedTuple):
    """The minimum of a model of some refits, which lies ``move`` from its centre.

    ``slope`` is the refit's descent there, if the row has its residual at the minimum.
    """

    move: Array
    slope: Array
    residual: Array
    margin: Array


def _norms(vectors: Array) -> Array:
    return np.sqrt(row_dots(vectors, vectors))


class Batch:
    """Refits with each whitened, signed row ``z``, whose base margin is ``start``.

    ``step`` and ``margin`` are the answers, and ``pending`` marks those that have not
    met their goal.
    """

    def __init__(
        self, base: BaseFit, z: Array, start: Array, weight: float, goal: Goal
    ) -> None:
        self.base, self.z, self.start = base, z, start
        self.weight, self.tol = weight, goal.tol
        # These turn errors into multiples of what is allowed.
        self.per_margin = goal.margin_weight / (goal.share * goal.tol)
        self.per_penalty = goal.penalty_weight / (goal.share * goal.tol)
        self.last_change = np.full(len(z), np.inf)
        self.variance = row_dots(z, z)
        self.penalty_norm = np.sqrt(abs(base.theta @ base.penalty.gradient(base.theta)))
        self.residual, self.margin = settle_margin(
            start - z @ base.residual, weight * self.variance
        )
        self.step = weight * self.residual[:, None] * z - base.residual
        first = _Proposal(self.step, self.step, self.residual, self.margin)
        error = self._error(slice(None), self.step, first, None)[0]
        self.pending = ~(error <= 1)

    def run(self, max_iter: int, stopped: Callable[[], bool]) -> None:
        """Take each refit through the stages that help it, and then pass over all."""
        for stage in self.base.stages:
            index = np.flatnonzero(self.pending)
            if not len(index):
                return
            step = self.step[index]
            length = _norms(step)
            index = index[stage.truncation(step, length) < _USEFUL_STAGE * length]
            self._iterate(index, stage, min(max_iter, _STAGE_ITERATIONS), stopped)
        has_newton = suits_newton(self.base)
        passes = min(max_iter, _PASSES) if has_newton else max_iter
        self._iterate(np.flatnonzero(self.pending), None, passes, stopped, has_newton)
        index = np.flatnonzero(self.pending)
        if has_newton and len(index) and not stopped():
            z, start, tol = self.z[index], self.start[index], self.tol
            steps, done = newton_refits(self.base, z, start, self.weight, tol, max_iter)
            self.step[index], self.pending[index] = steps, ~done
            self.margin[index] = start + row_dots(z, steps)

    def _iterate(
        self,
        index: Array,
        stage: Stage | None,
        n_iterations: int,
        stopped: Callable[[], bool],
        impatient: bool = False,
    ) -> None:
        """Iterate from the base fit, trying the best step so far first."""
        z, move = self.z[index], self.step[index]
        centre, inverses = np.zeros(z.shape), Inverses(None)
        gradient = centre + self.base.residual
        slope = self.weight * self.residual[index, None] * z - gradient
        for iteration in range(n_iterations):
            if not len(index) or stopped():
                return
            trial = centre + move
            fresh = self.base.gradient(trial, stage)
            change = fresh - gradient
            refused = ~(row_dots(move, change) <= _OVERSHOOT * row_dots(move, slope))
            inverses.update(move, change)
            trial[refused], fresh[refused] = centre[refused], gradient[refused]
            centre, gradient = trial, fresh
            proposal = self._propose(index, z, centre, gradient, inverses)
            move, slope, residual, margin = proposal
            step = centre + move
            # The curvature met so far shows how flat the loss can be.
            bend = row_dots(centre, gradient - self.base.residual)
            flatness = row_dots(centre, centre) / (np.abs(bend) + TINY)
            error, floor = self._error(index, step, proposal, stage, flatness)
            error = self._record(index, step, residual, margin, error)
            # Leave once most of the error is that of the gradient itself.
            going = (error > 1) & ((floor < 1) | (error > 2 * floor))
            if impatient and iteration >= _FIRST_PASSES:
                going &= error * _GOOD_RATE ** (n_iterations - iteration) < 1
            if not going.all():
                state = index, z, centre, gradient, move, slope
                index, z, centre, gradient, move, slope = (a[going] for a in state)
                inverses.keep(going)

    def _record(
        self, index: Array, step: Array, residual: Array, margin: Array, error: Array
    ) -> Array:
        """Keep some refits' answers, and return their errors in the light of them."""
        if (slack := self.base.bound.slack) > 1:
            latest = np.abs(margin - self.margin[index]) * self.per_margin[index]
            recent = latest + self.last_change[index]
            error = np.clip(recent, error / slack, error)
            self.last_change[index] = latest
        self.step[index], self.margin[index] = step, margin
        self.residual[index], self.pending[index] = residual, ~(error <= 1)
        return error

    def _propose(
        self, index: Array, z: Array, centre: Array, gradient: Array, inverses: Inverses
    ) -> _Proposal:
        images = inverses.times(np.stack([gradient, z], axis=1))
        newton, influence = images[:, 0], images[:, 1]
        residual, margin = settle_margin(
            self.start[index] + row_dots(z, centre - newton),
            self.weight * row_dots(z, influence),
        )
        force = self.weight * residual[:, None]
        return _Proposal(
            force * influence - newton, force * z - gradient, residual, margin
        )

    def _error(
        self,
        index: Array | slice,
        step: Array,
        proposal: _Proposal,
        stage: Stage | None,
        flatness: Array | float = 1.0,
    ) -> tuple[Array, Array]:
        """Bound each refit's error, and the part that no further iteration removes.

        Both are multiples of what is allowed. The gradient that is left at ``step`` is
        the slope from which the proposal began, or else what the model can have
        mistaken along its move. The inverse Hessian turns that into errors in the
        margin and the penalty.
        """
        move, slope, residual, _ = proposal
        length, distance = _norms(step), _norms(move)
        change, inflation = self.base.bound.drift(step, length + distance)
        inflation = np.maximum(inflation, flatness)
        left = np.fmin(change * distance + _norms(move - slope), _norms(slope))
        # Rounding can cancel a gradient, and so can prove nothing under this.
        variance = self.variance[index]
        floor = EPS * (length + self.weight * residual * np.sqrt(variance))
        if stage is not None:
            floor += stage.truncation(step, length)
        variance = variance * inflation
        curvature = self.weight * residual * np.maximum(1 - residual, 0)
        deviation = np.sqrt(variance / (1 + curvature * variance) * inflation)
        rate = self.per_margin[index] * deviation
        rate += self.per_penalty[index] * (self.penalty_norm + length) * inflation
        return rate * (left + floor), rate * floor
