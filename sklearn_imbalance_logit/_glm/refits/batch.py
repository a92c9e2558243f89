"""Refit for a whole batch of added rows at once, each by the cheapest route.

Each refit stops by itself, once a bound on its error meets its goal.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._linalg.matrices import row_dots
from ..._linalg.precision import EPS, TINY
from ..._typing import Array
from .base_fit import BaseFit
from .expansion import Stage
from .proximal import Iteration, Proposal, first_proposal
from .stiff import newton_refits, suits_newton

_STAGE_ITERATIONS = 20
# A stage is tried if what it leaves out is under this share of the step.
_USEFUL_STAGE = 0.2
# A solve by batched Newton steps costs about this many passes. A refit is left to it
# once, after the first few, it could not finish in time even at a good rate.
_PASSES, _FIRST_PASSES, _GOOD_RATE = 60, 12, 0.55
# A refit this far from its goal is not about to stop, and a move this long dwarfs the
# rounding of single precision. Its gradient may be rough, but is then never its last.
_FAR, _LONG = 50.0, float(np.finfo(np.float32).eps) ** 0.5


class Goal(NamedTuple):
    """A refit's weighted errors in margin and penalty may sum to ``share * tol``."""

    margin_weight: Array
    penalty_weight: float
    share: Array
    tol: float


def _norms(vectors: Array) -> Array:
    return np.sqrt(row_dots(vectors, vectors))


class Batch:
    """Refits with each whitened, signed row ``z``, whose base margin is ``start``.

    ``step`` and ``margin`` are the answers, and ``error`` bounds each one's, as a
    multiple of what is allowed.
    """

    def __init__(
        self, base: BaseFit, z: Array, start: Array, weight: float, goal: Goal
    ) -> None:
        self.base, self.z, self.start = base, z, start
        self.weight, self.tol = weight, goal.tol
        # These turn errors into multiples of what is allowed.
        self.per_margin = goal.margin_weight / (goal.share * goal.tol)
        self.per_penalty = goal.penalty_weight / (goal.share * goal.tol)
        self.variance = row_dots(z, z)
        self.penalty_norm = np.sqrt(abs(base.theta @ base.penalty.gradient(base.theta)))
        first = first_proposal(z, start, weight, base.residual)
        self.step, self.residual, self.margin = first.step, first.residual, first.margin
        self.last_change = np.full(len(z), np.inf)
        self.error = self._error(slice(None), first, None)[0]

    @property
    def pending(self) -> Array:
        """The refits that have not met their goal."""
        return np.flatnonzero(~(self.error <= 1))

    def run(self, max_iter: int, stopped: Callable[[], bool]) -> None:
        """Try the stages that help, then passes over all the rows, then Newton."""
        for stage in self.base.stages:
            index = self.pending
            if not len(index):
                return
            step = self.step[index]
            length = _norms(step)
            index = index[stage.truncation(step, length) < _USEFUL_STAGE * length]
            self._iterate(index, stage, min(max_iter, _STAGE_ITERATIONS), stopped)
        has_newton = suits_newton(self.base)
        passes = min(max_iter, _PASSES) if has_newton else max_iter
        self._iterate(self.pending, None, passes, stopped, has_newton)
        index = self.pending
        if has_newton and len(index) and not stopped():
            z, start, tol = self.z[index], self.start[index], self.tol
            steps, done = newton_refits(self.base, z, start, self.weight, tol, max_iter)
            self.step[index], self.error[index] = steps, np.where(done, 0, np.inf)
            self.margin[index] = start + row_dots(z, steps)

    def _iterate(
        self,
        index: Array,
        stage: Stage | None,
        n_iterations: int,
        stopped: Callable[[], bool],
        impatient: bool = False,
    ) -> None:
        """Iterate on a stage or on all the rows, from the best steps so far."""
        if not len(index):
            return
        base, z, step = self.base, self.z[index], self.step[index]
        residual = self.residual[index]
        slope = self.weight * residual[:, None] * z - base.residual
        guess = Proposal(step, step, slope, residual, self.margin[index])
        models = Iteration(z, self.start[index], self.weight, base.residual, guess)
        for left in range(n_iterations - 1, -1, -1):
            rough = (self.error[index] > _FAR) & (_norms(models.proposal.move) > _LONG)
            models.advance(base.gradient(models.proposal.step, stage, rough))
            flatness = models.flatness(base.residual)
            error, floor = self._error(index, models.proposal, stage, flatness)
            error[rough] = np.maximum(error[rough], 2)
            error = self._record(index, models.proposal, error)
            # Leave once most of the error is that of the gradient itself.
            going = (error > 1) & ((floor < 1) | (error > 2 * floor))
            if impatient and n_iterations - left > _FIRST_PASSES:
                going &= error * _GOOD_RATE**left < 1
            if not going.any() or stopped():
                return
            if not going.all():
                index = index[going]
                models.keep(going)

    def _record(self, index: Array, proposal: Proposal, error: Array) -> Array:
        """Keep some refits' answers, and return their errors in the light of them."""
        if (slack := self.base.bound.slack) > 1:
            change = (
                np.abs(proposal.margin - self.margin[index]) * self.per_margin[index]
            )
            error = np.clip(change + self.last_change[index], error / slack, error)
            self.last_change[index] = change
        self.step[index], self.margin[index] = proposal.step, proposal.margin
        self.residual[index], self.error[index] = proposal.residual, error
        return error

    def _error(
        self,
        index: Array | slice,
        proposal: Proposal,
        stage: Stage | None,
        flatness: Array | float = 1.0,
    ) -> tuple[Array, Array]:
        """Bound each refit's error, and the part that no further iteration removes.

        Both are multiples of what is allowed. The gradient that is left at a proposal
        is at most the slope from which it began, or what the model can have mistaken
        along its move. The inverse Hessian turns that into errors in the margin and
        the penalty.
        """
        step, move, slope, residual, _ = proposal
        length, distance, left = _norms(step), _norms(move), _norms(slope)
        change, inflation = self.base.bound.drift(step, length + distance)
        # What a refit has met counts double, unless the bound says that it cannot be.
        met = 2 * np.maximum(flatness, distance / (left + TINY))
        inflation = np.where(change < 1, inflation, np.maximum(inflation, met))
        if (change < 1).any():
            mistaken = change * distance + _norms(move - slope)
            left = np.where(change < 1, np.minimum(left, mistaken), left)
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
