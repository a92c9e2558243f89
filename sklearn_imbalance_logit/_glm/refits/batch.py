"""Refit for a whole batch of added rows at once, each by the cheapest route.

Each refit stops by itself, so no answer depends on the rest of the batch.
"""

from collections.abc import Callable

import numpy as np

from ..._linalg.matrices import row_dots, row_norms
from ..._typing import Array
from .base_fit import BaseFit, Stage
from .errors import Errors, Goal
from .expansion import Expansion
from .proximal import Iteration, Proposal, first_proposal
from .spans import spans_for
from .stiff import newton_refits, suits_newton

_STAGE_ITERATIONS = 20
# A stage is tried if what it leaves out is under this share of the step.
_USEFUL_STAGE = 0.2
# A solve by batched Newton steps costs about this many passes. A refit is left to it
# once, after the first few, it could not finish in time even at a good rate.
_PASSES, _FIRST_PASSES, _GOOD_RATE = 60, 12, 0.55
# A gradient may be rough if its rounding is this small a share of the goal, or of the
# error that an iteration at a very good rate would leave.
_ROUGH_SHARE, _BEST_RATE = 0.2, 0.01


class Batch:
    """Refits with each whitened, signed row ``z``, whose base margin is ``start``.

    ``step``, ``margin`` and ``residual`` are the answers so far, and ``error`` is a
    multiple of what each is allowed.
    """

    def __init__(
        self, base: BaseFit, z: Array, start: Array, weight: float, goal: Goal
    ) -> None:
        self.base, self.z, self.start = base, z, start
        self.weight, self.tol = weight, goal.tol
        first = first_proposal(z, start, weight, base.residual)
        self.step, self.residual, self.margin = first.step, first.residual, first.margin
        self.errors = Errors(base, start, weight, goal, first)
        self.error = self.errors.of_first()

    @property
    def pending(self) -> Array:
        """The refits that have not met their goal."""
        return (~(self.error <= 1)).nonzero()[0]

    def run(self, max_iter: int, stopped: Callable[[], bool]) -> None:
        """Try the stages that help, then passes over all the rows, then Newton."""
        for stage in self.base.stages:
            if len(index := self.pending):
                self._run_stage(index, stage, min(max_iter, _STAGE_ITERATIONS), stopped)
        has_newton = suits_newton(self.base)
        if len(index := self.pending):
            passes = min(max_iter, _PASSES) if has_newton else max_iter
            self._iterate(index, None, np.ones(len(index)), passes, stopped, has_newton)
        if has_newton and len(index := self.pending) and not stopped():
            z, start, tol = self.z[index], self.start[index], self.tol
            steps, done = newton_refits(self.base, z, start, self.weight, tol, max_iter)
            self.step[index], self.error[index] = steps, np.where(done, 0, np.inf)
            self.margin[index] = start + row_dots(z, steps)

    def _run_stage(
        self, index: Array, stage: Stage, n_iterations: int, stopped: Callable[[], bool]
    ) -> None:
        """Solve a stage's model, no better than the model itself warrants."""
        length, truncation = self._truncation(index, stage)
        useful = truncation < _USEFUL_STAGE * length
        index, expected = (
            index[useful],
            (truncation * self.errors.sensitivity[index])[useful],
        )
        if len(index):
            goal = np.where(expected < 1, np.maximum(1 - expected, 0.1), expected) / 2
            # Leave room for the step, and so the truncation, to grow.
            goal = np.maximum(goal, 1 - 2 * expected)
            self._iterate(index, stage, goal, n_iterations, stopped)
            bound = self.errors.bound(index, self.residual[index])
            self.error[index] += self._truncation(index, stage)[1] * bound

    def _truncation(self, index: Array, stage: Stage) -> tuple[Array, Array]:
        """Return the steps' lengths, and what a stage leaves out of their gradients."""
        step = _some(self.step, index)
        length = row_norms(step)
        return length, stage.truncation(step, length)

    def _iterate(
        self,
        index: Array,
        stage: Stage | None,
        goal: Array,
        n_iterations: int,
        stopped: Callable[[], bool],
        impatient: bool = False,
    ) -> None:
        """Iterate on a stage or on all the rows, from the best steps so far."""
        base, residual, margin = self.base, self.residual[index], self.margin[index]
        dtype = np.float64 if stage is None else stage.dtype
        spans = spans_for(len(index), len(base.residual), n_iterations + 3, dtype)
        left = np.broadcast_to(base.residual, (len(index), len(base.residual)))
        z, step = _some(self.z, index), _some(self.step, index)
        z, left, step = map(spans.lower, (z, left, step))
        slope = self.weight * residual[:, None] * z - left
        guess = Proposal(
            step, step, slope, residual, margin, self.errors.variance[index]
        )
        models = Iteration(z, self.start[index], self.weight, left, guess)
        for done in range(1, n_iterations + 1):
            rough, rounding = self._roughness(index, models, goal, dtype)
            gradient = base.gradient(spans.lift(models.proposal.step), stage, rough)
            models.advance(spans.lower(gradient))
            error = self.errors.estimate(index, models, done == 1)
            if not isinstance(stage, Expansion):
                error = np.fmin(error, self.errors.if_well_fitted(index, models))
            error += rounding
            step, _, _, residual, margin, _ = models.proposal
            self.margin[index], self.residual[index] = margin, residual
            self.error[index], going = error, error > goal
            if impatient and done > _FIRST_PASSES:
                going &= error * _GOOD_RATE ** (n_iterations - done) < 1
            if done == n_iterations or stopped():
                going[:] = False
            if len(leaving := (~going).nonzero()[0]):
                self.step[index[leaving]] = spans.lift(step, leaving)
                if not len(kept := going.nonzero()[0]):
                    return
                index, goal = index[kept], goal[kept]
                models.keep(kept)
                spans.keep(kept)

    def _roughness(
        self, index: Array, models: Iteration, goal: Array, dtype: type
    ) -> tuple[Array | None, Array | float]:
        """Say which gradients may be rough, and what that adds to each error."""
        rough_error = self.base.rough_error
        if rough_error is None or dtype is not np.float64:
            return None, 0.0
        rounding = rough_error * self.errors.sensitivity[index]
        rough = rounding < _ROUGH_SHARE * np.fmax(_BEST_RATE * self.error[index], goal)
        # Nor must rounding blur the change in the gradient, from which BFGS learns.
        rough &= models.fall * _BEST_RATE**2 > rough_error**2
        return rough, rounding * rough


def _some(vectors: Array, index: Array) -> Array:
    """Return some of the rows, which are long, and all of them without a copy."""
    return vectors if len(index) == len(vectors) else vectors[index]
