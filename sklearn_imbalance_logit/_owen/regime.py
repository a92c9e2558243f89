"""Choose among the limit, a tuned ridge and the ordinary fit, and make that fit."""

from dataclasses import replace

import numpy as np

from .._data.basis import Basis, find_basis
from .._data.dataset import Dataset
from .._glm.firth import firth_fit, with_fitted_intercept
from .._glm.fit import finite_fit, unpenalized_fit
from .._glm.losses import LogisticLoss
from .._glm.newton import Control
from .._glm.separation import find_separation
from .._glm.tuning import TunedFit, tune
from .._linalg.factor import MAX_MATRIX_WIDTH
from .._typing import Array
from .crowding import find_crowding
from .limit import LARGEST_VARIANCE_RATIO, Limit, find_limit, judge_limit
from .penalized import MODERATE_WIDTH, penalized_outcome
from .problem import Outcome, Problem, Shrinkage

# The ordinary fit gives way when its leave-one-out loss is this many times a ridge's.
LARGEST_LOSS_RATIO = 1.05


def choose_fit(problem: Problem) -> Outcome | None:
    """Fit the first model that the data support. None if that had to be the limit."""
    data = problem.data
    if problem.C != np.inf:
        return penalized_outcome(problem)
    if problem.regime == "auto" and not problem.firth and (ridge := _foregone(problem)):
        return ridge
    basis = find_basis(data, data.candidates)
    outcome = _unpenalized(problem, basis)
    return outcome and replace(outcome, rank=len(basis.kept) - 1)


def _foregone(problem: Problem) -> Outcome | None:
    """Return a tuned ridge, if it is plain that wide data support no other fit."""
    data, tuning = problem.data, replace(problem, C="auto")
    if data.rows.n_columns > MAX_MATRIX_WIDTH:
        return replace(penalized_outcome(tuning), shrinkage=Shrinkage.TOO_WIDE)
    if problem.intervals or data.rows.n_columns <= MODERATE_WIDTH:
        return None
    crowding = find_crowding(data)
    if (
        crowding is None
        or crowding.variance_ratio <= LARGEST_VARIANCE_RATIO
        or crowding.likely_loss_ratio <= LARGEST_LOSS_RATIO
    ):
        return None
    tuned = tune(data, problem.control, start=problem.start_in(data), factor=False)
    ratio = crowding.loss_ratio(tuned)
    if ratio <= LARGEST_LOSS_RATIO:
        return None
    outcome = penalized_outcome(tuning, tuned)
    return replace(outcome, shrinkage=Shrinkage.CROWDED, loss_ratio=ratio)


def _unpenalized(problem: Problem, basis: Basis) -> Outcome | None:
    start = problem.start_in(basis.data)
    if problem.firth:
        fit = firth_fit(basis, problem.control, start)
        refitted = with_fitted_intercept(basis.data, fit.theta, problem.control)
        return Outcome(fit, fit, basis, shift=refitted.theta[0] - fit.theta[0])
    if problem.regime == "finite":
        return _ordinary(problem, basis, start)
    limit = _judged_limit(problem, basis, start)
    if limit is not None and (problem.regime == "limit" or limit.is_close):
        return Outcome(limit.fit, limit.fit, basis, limit=limit, sought_limit=True)
    if problem.regime == "limit":
        return None
    if (
        start is None
        and limit is not None
        and limit.fit.solution
        and limit.fit.converged
    ):
        start = limit.fit.solution.theta
    return replace(_ordinary(problem, basis, start), limit=limit, sought_limit=True)


def _judged_limit(problem: Problem, basis: Basis, start: Array | None) -> Limit | None:
    """On large data without intervals, a rough Hessian will do unless it decides."""

    def judged(control: Control, start: Array | None) -> Limit | None:
        found = find_limit(basis, control, start)
        return None if found is None else judge_limit(found, problem.intervals)

    if problem.intervals or basis.data.sample is None:
        return judged(problem.control, start)
    limit = judged(replace(problem.control, needs_hessian=False), start)
    if limit is not None and limit.is_borderline:
        return judged(problem.control, limit.fit.theta)
    return limit


def _ordinary(problem: Problem, basis: Basis, start: Array | None) -> Outcome:
    """Make the ordinary fit, and shrink it if it must be, or may be and should."""
    data, control, loss = problem.data, problem.control, LogisticLoss()
    separation = find_separation(basis.data, loss, basis.kept, control, start)
    fit = unpenalized_fit(basis, loss, separation, control)
    outcome = Outcome(fit, fit, basis)
    if fit.solution is None:
        return _shrunk(
            outcome, tune(data, control, factor=False), Shrinkage.SEPARATED, data
        )
    # No ridge's left-out loss is under the ordinary fit's training loss. By Akaike's
    # argument, the ordinary fit's own exceeds that by about its number of terms, unless
    # a term has had to cancel another for the sake of a few rows.
    floor = fit.solution.point.value
    few = len(basis.kept) <= (LARGEST_LOSS_RATIO - 1) * floor
    cancels = fit.held is not None and fit.held.centered.any()
    if problem.regime == "finite" or (few and not cancels):
        return outcome
    plain = fit.left_out_loss()
    if plain <= LARGEST_LOSS_RATIO * floor:
        return outcome
    tuned = tune(data, control, start=problem.start_in(data), factor=False)
    outcome = replace(outcome, loss_ratio=plain / tuned.loss)
    if outcome.loss_ratio <= LARGEST_LOSS_RATIO:
        return outcome
    return _shrunk(outcome, tuned, Shrinkage.OVERFITTED, data)


def _shrunk(
    outcome: Outcome, tuned: TunedFit, why: Shrinkage, data: Dataset
) -> Outcome:
    model = finite_fit(data, tuned.objective, tuned.solution)
    return replace(
        outcome, model=model, C=1 / tuned.precision, shift=tuned.shift, shrinkage=why
    )
