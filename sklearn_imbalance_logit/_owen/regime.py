"""Choose among the limit, a tuned ridge and the ordinary fit, and make that fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.basis import Basis, find_basis
from .._glm.firth import firth_fit
from .._glm.fit import Fit, finite_fit, unpenalized_fit
from .._glm.losses import LogisticLoss
from .._glm.newton import minimize
from .._glm.objective import Objective
from .._glm.penalties import ridge
from .._glm.separation import find_separation
from .._glm.tuning import TunedFit, tune
from .._linalg.factor import MAX_MATRIX_WIDTH
from .._typing import Array
from .limit import LARGEST_VARIANCE_RATIO, find_limit, judge_limit
from .penalized import MODERATE_WIDTH, penalized_outcome
from .problem import Outcome, Problem, Shrinkage
from .screening import screen_columns

# An unpenalised fit begins to give way when its leave-one-out loss is the first of
# these times a ridge's, and has done so at the second. No one row then switches them.
FIRST_LOSS_RATIO, LARGEST_LOSS_RATIO = 1.025, 1.05


def choose_fit(problem: Problem) -> Outcome | None:
    """Fit the first model that the data support. None if that had to be the limit."""
    data = problem.data
    if problem.C != np.inf:
        return penalized_outcome(problem)
    if (
        problem.regime == "auto"
        and not problem.firth
        and (wide := _ridge_if_too_wide(problem))
    ):
        return wide
    basis = find_basis(data, data.candidates)
    outcome = _unpenalized(problem, basis)
    return outcome and replace(outcome, rank=len(basis.kept) - 1)


def _ridge_if_too_wide(problem: Problem) -> Outcome | None:
    """Return a tuned ridge, if it is plain that wide data support no other fit."""
    data, tuning = problem.data, replace(problem, C="auto")
    if data.rows.n_columns > MAX_MATRIX_WIDTH:
        return replace(penalized_outcome(tuning), shrinkage=Shrinkage.TOO_WIDE)
    if problem.intervals or data.rows.n_columns <= MODERATE_WIDTH:
        return None
    screen = screen_columns(data)
    if (
        screen is None
        or screen.variance_ratio <= LARGEST_VARIANCE_RATIO
        or screen.likely_loss_ratio <= LARGEST_LOSS_RATIO
    ):
        return None
    tuned = tune(data, problem.control, start=problem.start_in(data), factor=False)
    ratio = screen.loss_ratio(tuned)
    if ratio <= LARGEST_LOSS_RATIO:
        return None
    outcome = penalized_outcome(tuning, tuned)
    return replace(outcome, shrinkage=Shrinkage.TOO_FEW_EVENTS, loss_ratio=ratio)


def _unpenalized(problem: Problem, basis: Basis) -> Outcome | None:
    start, lazy = problem.start_in(basis.data), _LazyRidge(problem)
    if problem.firth:
        fit = firth_fit(basis, problem.control, start)
        shift = _intercept_shift(problem, basis, fit)
        return Outcome(fit, fit, basis, shift=shift, likelihood_shift=shift)
    if problem.regime == "finite":
        return _ordinary(problem, basis, start, lazy)
    found = find_limit(basis, problem.control, start)
    limit = None if found is None else judge_limit(found, problem.intervals)
    if limit is not None and (
        problem.regime == "limit"
        or (limit.is_close and not lazy.overfitting(limit.fit, -limit.log_likelihood))
    ):
        return replace(
            _unshrunk(problem, basis, limit.fit), limit=limit, sought_limit=True
        )
    if problem.regime == "limit":
        return None
    if start is None and limit and limit.fit.solution and limit.fit.converged:
        start = limit.fit.solution.theta
    if limit and not limit.exists:
        # Only a conditional interval would have read these.
        limit = replace(limit, sums=None)
    outcome = _ordinary(problem, basis, start, lazy)
    return replace(outcome, limit=limit, sought_limit=True)


@dataclass(frozen=True)
class _LazyRidge:
    """The tuned ridge, which is fitted only if it may be needed."""

    problem: Problem

    @cached_property
    def tuned(self) -> TunedFit:
        data = self.problem.data
        start = self.problem.start_in(data)
        return tune(data, self.problem.control, start=start, factor=False)

    def overfitting(self, fit: Fit, training_loss: float) -> float | None:
        """Return a fit's leave-one-out loss over the ridge's, or None if it is small.

        No ridge's is under the training loss. By Akaike's argument, the fit's own
        exceeds that by about an event's weight for each term, unless a term has had to
        cancel another for the sake of a few rows.
        """
        data, room = self.problem.data, (FIRST_LOSS_RATIO - 1) * training_loss
        n_terms = len(fit.objective.free) + len(fit.pivots)
        cancels = fit.held is not None and fit.held.centered.any()
        if not cancels and n_terms * data.event_cluster_weight <= room:
            return None
        loss = fit.left_out_loss(data)
        if loss <= training_loss + room:
            return None
        ratio = loss / self.tuned.loss
        return ratio if ratio > FIRST_LOSS_RATIO else None


def _ordinary(
    problem: Problem, basis: Basis, start: Array | None, lazy: _LazyRidge
) -> Outcome:
    """Make the ordinary fit, and shrink it if it must be, or may be and should."""
    control, loss = problem.control, LogisticLoss()
    separation = find_separation(basis.data, loss, basis.kept, control, start)
    fit = unpenalized_fit(basis, loss, separation, control)
    outcome = _unshrunk(problem, basis, fit)
    if fit.solution is None:
        return _shrunk(outcome, lazy.tuned, Shrinkage.SEPARATED, 1.0)
    if problem.regime == "finite":
        return outcome
    if not (ratio := lazy.overfitting(fit, fit.solution.point.value)):
        return outcome
    share = min((ratio - FIRST_LOSS_RATIO) / (LARGEST_LOSS_RATIO - FIRST_LOSS_RATIO), 1)
    outcome = replace(outcome, loss_ratio=ratio)
    return _shrunk(outcome, lazy.tuned, Shrinkage.OVERFITTED, share)


def _unshrunk(problem: Problem, basis: Basis, fit: Fit) -> Outcome:
    """Let a fit predict, without the events that the weak prior would add."""
    shift = 0.0 if fit.held is None else _intercept_shift(problem, basis, fit)
    return Outcome(fit, fit, basis, shift=shift)


def _intercept_shift(problem: Problem, basis: Basis, fit: Fit) -> float:
    """Refit the intercept alone, so that as many events are expected as seen."""
    data, loss = basis.data, fit.objective.loss
    objective = Objective(data.rows, loss, ridge(data, 0), np.zeros(1, int))
    solution = minimize(objective, objective.evaluate(fit.theta, True), problem.control)
    return float(solution.theta[0] - fit.theta[0])


def _shrunk(outcome: Outcome, tuned: TunedFit, why: Shrinkage, share: float) -> Outcome:
    return replace(
        outcome,
        model=finite_fit(tuned.data, tuned.objective, tuned.solution),
        C=1 / tuned.precision,
        shift=share * tuned.shift + (1 - share) * outcome.shift,
        shrinkage=why,
        share=share,
    )
