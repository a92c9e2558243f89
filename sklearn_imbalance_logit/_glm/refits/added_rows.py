"""Refit for a batch of added rows, and judge how far each refit may be out.

In whitened coordinates, adding the signed row ``z`` at the weight ``k`` moves the
parameters by the step at which the training gradient is ``k * r * z``. Here ``r`` is
the row's residual: the refit's probability of the other label.

The error of a step on the base fit's Hessian, and that of the expansion, are bounded.
What iterations leave is estimated, from the gradient and the rate at which it shrinks.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..._linalg.matrices import row_dots, row_norms
from ..._linalg.precision import EPS, LARGEST_EXPONENT, TINY
from ..._typing import Array
from ..batch import Batch, Derivatives, Proposals, descend
from .base_fit import BaseFit
from .margin import settle_margin

# The expansion is tried if what it leaves out is under this share of the step.
_USEFUL_EXPANSION = 0.2
# An estimate allows for a rate this many times as slow as the last. It is never under
# this share of the bound, which supposes the worst of every direction.
_SAFETY, _LEAST_SHARE = 4.0, 1 / 32


class Goal(NamedTuple):
    """Each refit may be out by what is ``allowed``.

    That is in its log-probability of the added label, less ``penalty_share`` times its
    penalty or, with ``for_margins``, in its margin.
    """

    allowed: Array
    penalty_share: float
    for_margins: bool


class AddedRows:
    """Refits with each whitened, signed row ``z``, whose base margin is ``start``.

    Attributes
    ----------
    steps, margins, residuals : the answers so far, at first on the base fit's Hessian.
    errors : multiples of what each is allowed.
    contraction : bounds the Hessian's change along a refit, up to 1.
    inflation : bounds the growth of its inverse.
    sensitivity : bounds the error that a gradient of length 1 leaves.
    """

    def __init__(
        self, base: BaseFit, z: Array, start: Array, weight: float, goal: Goal
    ) -> None:
        self.base, self.z, self.start = base, z, start
        self.weight, self.goal, self.variances = weight, goal, row_dots(z, z)
        self.residuals, self.margins = settle_margin(
            start - z @ base.residual, weight * self.variances
        )
        self.steps = weight * self.residuals[:, None] * z - base.residual
        lengths = row_norms(self.steps)
        # The log-probability's slope is the residual, which a refit only lowers. A
        # proposal's own would not do, as one that has run away has none.
        slopes = start < LARGEST_EXPONENT if goal.for_margins else expit(-start)
        self.per_margin = slopes / goal.allowed
        # The ridge is part of the Hessian, which limits the penalty's gradient.
        self.per_penalty = (
            goal.penalty_share * (base.ridge_norm + lengths) / goal.allowed
        )
        change, self.inflation = base.bound.drift(self.steps, 2 * lengths)
        self.contraction = np.minimum(change + EPS, 1)
        self.sensitivity = self._sensitivity(slice(None))
        self.errors = self.sensitivity * self.contraction * lengths

    @property
    def pending(self) -> Array:
        """The refits that have not met their goal."""
        return (~(self.errors <= 1)).nonzero()[0]

    def solve(self, max_iter: int, stopped: Callable[[], bool]) -> None:
        """Iterate on the expansion where that helps, and then on all the rows."""
        if self.base.expansion is not None and len(index := self.pending):
            self._solve_expansion(index, max_iter, stopped)
        if len(index := self.pending):
            self._descend(index, False, np.ones(len(index)), max_iter, stopped)

    def _solve_expansion(
        self, index: Array, max_iter: int, stopped: Callable[[], bool]
    ) -> None:
        """Solve it no better than its own truncation warrants."""
        expansion, steps = self.base.expansion, self.steps[index]
        assert expansion is not None
        truncation = expansion.truncation(steps)
        useful = truncation < _USEFUL_EXPANSION * row_norms(steps)
        expected = (truncation * self.sensitivity[index])[useful]
        if len(index := index[useful]):
            # Leave room for the step, and so the truncation, to grow.
            goals = np.maximum(expected / 2, 1 - 2 * expected)
            self._descend(index, True, goals, max_iter, stopped)
            truncation = expansion.truncation(self.steps[index])
            self.errors[index] += truncation * self._sensitivity(index)

    def _descend(
        self,
        index: Array,
        expands: bool,
        goals: Array,
        max_iter: int,
        stopped: Callable[[], bool],
    ) -> None:
        """Go on from the best steps so far, until the errors meet the ``goals``."""
        # Each refit's last squared decrement, and its last two margins.
        base, recent = self.base, np.full((3, len(index)), np.nan)

        def evaluate(_: Array, points: Array, __: bool) -> Derivatives:
            return None, base.gradients(points, expands), None

        def is_solved(proposals: Proposals) -> Array:
            problems = proposals.problems
            some, falls = index[problems], np.abs(proposals.falls)
            errors = self._errors(some, proposals, falls, recent[:, problems])
            if not (expands or self.goal.for_margins):
                errors = np.fmin(errors, self._if_well_fitted(some, proposals))
            recent[:, problems] = falls, self.margins[some], recent[1, problems]
            self.errors[some] = errors
            return (errors <= goals[problems]) | stopped()

        z, steps, forces = self.z[index], self.steps[index], self.residuals[index]
        origin, forces = np.zeros(z.shape), self.weight * forces
        gradients = origin + base.residual
        falls = np.abs(row_dots(forces[:, None] * z - gradients, steps))
        first = Proposals.trial(gradients, steps, falls, forces)
        batch = Batch(evaluate, is_solved, max_iter, partial(self._force, index))
        last = descend(batch, origin, z, first)[0]
        self.steps[index] = last.points + last.steps

    def _force(
        self, index: Array, problems: Array, positions: Array, variances: Array
    ) -> Array:
        some = index[problems]
        residuals, self.margins[some] = settle_margin(
            self.start[some] + positions, self.weight * variances, self.residuals[some]
        )
        self.residuals[some] = residuals
        return self.weight * residuals

    def _errors(
        self, some: Array, proposals: Proposals, falls: Array, recent: Array
    ) -> Array:
        """Estimate the proposals' errors, by the steps that would follow.

        ``recent`` holds the falls before these, and the last two margins.
        """
        z, per_margin = self.z[some], self.per_margin[some]
        slopes = proposals.forces[:, None] * z - proposals.gradients
        bounds = self.sensitivity[some] * self.contraction[some] * row_norms(slopes)
        deviations = self._deviations(some, row_dots(z, proposals.influences))
        remaining = _SAFETY * falls / np.sqrt(recent[0] + TINY)
        errors = remaining * (per_margin * deviations + self.per_penalty[some])
        errors = np.where(np.isnan(errors), bounds, errors)
        if not self.base.is_exact:
            # Among so many columns, little of the gradient bears on the added row. So
            # it is enough that three answers agree.
            moves = abs(self.margins[some] - recent[1]) + abs(recent[1] - recent[2])
            errors = np.fmin(errors, per_margin * moves)
        return np.maximum(errors, _LEAST_SHARE * bounds)

    def _if_well_fitted(self, some: Array, proposals: Proposals) -> Array | float:
        """Bound the errors of refits whose rows can be fitted at almost no cost.

        By convexity, an added row's loss is at most what the refit's objective has
        risen by at any point. Its margin may then be far out, and do no harm.
        """
        residuals, allowed = self.residuals[some], self.goal.allowed[some]
        if not (residuals < allowed).any():
            return np.inf
        margins = self.start[some] + row_dots(self.z[some], proposals.points)
        rises = np.abs(row_dots(proposals.gradients, proposals.points))
        rises += self.weight * np.logaddexp(0, -margins)
        distances = 2 * np.sqrt(2 * rises) + row_norms(proposals.steps)
        errors = np.maximum(rises / self.weight, 2 * residuals) / allowed
        errors += self.per_penalty[some] * distances
        return np.where(residuals < allowed, errors, np.inf)

    def _sensitivity(self, some: Array | slice) -> Array:
        inflation = self.inflation[some]
        deviations = self._deviations(some, self.variances[some] * inflation)
        margins = self.per_margin[some] * deviations * np.sqrt(inflation)
        return margins + self.per_penalty[some] * inflation

    def _deviations(self, some: Array | slice, variances: Array) -> Array:
        """Return the margins' standard deviations, once their own rows are added."""
        residuals = self.residuals[some]
        curvatures = self.weight * np.abs(residuals - residuals**2)
        return np.sqrt(variances / (1 + curvatures * variances))
