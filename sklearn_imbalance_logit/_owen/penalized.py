"""The fit under the caller's ``C``, which leaves no term diverging."""

from dataclasses import replace

import numpy as np

from .._data.basis import Basis, resolved_columns, well_conditioned
from .._data.dataset import Dataset
from .._glm.cone import axes
from .._glm.fit import Fit, finite_fit
from .._glm.losses import LimitLoss, LogisticLoss
from .._glm.newton import Status
from .._glm.objective import Objective
from .._glm.penalties import Ridge, ridge
from .._glm.start import solve
from .._glm.tuning import TunedFit, tune
from .._glm.wide import prefers_products
from .._linalg.factor import Cholesky
from .._linalg.precision import HALF_PRECISION
from .._linalg.rank import UNRESOLVED, without
from .._typing import Array
from .limit import judge_limit, limit_near
from .problem import Outcome, Problem

# Past this many columns, no matrix is formed that the caller did not ask for.
MODERATE_WIDTH = 300
# Smooth terms need no profiles, so their bands are affordable up to this many.
BANDED_WIDTH = 1000


def penalized_outcome(problem: Problem, tuned: TunedFit | None = None) -> Outcome:
    """Fit a ridge. At ``regime="auto"``, a number for ``C`` may get the limit.

    ``tuned`` is the fit of ``C="auto"``, if that has been made already.
    """
    data, regime = problem.data, problem.regime
    moderate = data.rows.n_columns <= MODERATE_WIDTH
    start, fit, shift, on = problem.start_in(data), None, 0.0, None
    if isinstance(problem.C, str):
        tuned = tuned or tune(
            data, problem.control, start=start, factor=problem.intervals
        )
        objective = tuned.objective
        data, on = tuned.data, tuned.imputed
        fit = finite_fit(data, objective, tuned.solution)
        C, shift = 1 / tuned.precision, tuned.shift
        regime = "finite" if regime == "auto" else regime
    else:
        C = problem.C
        products = not (moderate or problem.intervals) and prefers_products(data)
        objective = Objective(
            data.rows, LogisticLoss(), ridge(data, 1 / C), data.candidates, products
        )
        if regime != "limit":
            fit = _ridge_fit(problem, data, objective, start)
    limit = None
    if regime == "limit":
        start = start if fit is None else fit.theta
        objective = replace(objective, loss=LimitLoss(data.event_sum))
        fit, shift = _ridge_fit(problem, data, objective, start, on), 0.0
        limit = judge_limit(fit, problem.intervals)
    elif regime == "auto" and moderate and fit:
        near = limit_near(fit, problem.control)
        limit = None if near is None else judge_limit(near, problem.intervals)
        fit = limit.fit if limit and limit.is_close else fit
    assert fit is not None
    constant = without(data.candidates, objective.free)
    null = (
        axes(len(fit.theta), constant).toarray()
        if problem.intervals
        else np.empty((len(fit.theta), 0))
    )
    basis = Basis(fit.data, objective.free, constant, null, constant[:0])
    plain = problem.data
    moderate = moderate and not plain.in_units
    rank = len(resolved_columns(plain, plain.candidates)[0]) - 1 if moderate else None
    return Outcome(fit, fit, basis, C, shift, limit, rank=rank, likelihood_shift=shift)


def _ridge_fit(
    problem: Problem,
    data: Dataset,
    objective: Objective,
    start: Array | None,
    on: Dataset | None = None,
) -> Fit:
    """Solve, and again in mixed coordinates if the ridge is lost in rounding.

    The ridge is on the raw slopes, or on those of ``on``.
    """
    control = problem.control
    solution = solve(data, objective, control, start)
    factor, penalty = solution.point.curvature, objective.penalty
    assert isinstance(penalty, Ridge)
    # A covariance needs the Hessian's digits. Newton's method needs only a few of them.
    exact = problem.intervals or solution.status is not Status.CONVERGED
    if isinstance(factor, Cholesky) and factor.pivot < (
        HALF_PRECISION if exact else UNRESOLVED
    ):
        start = data.rows.coordinates.raw(solution.theta)
        data = well_conditioned(data, objective.free)
        penalty = ridge(data, penalty.precision[1:], on)
        objective = Objective(
            data.rows, objective.loss.for_rows(data.rows), penalty, objective.free
        )
        solution = solve(
            data, objective, control, data.rows.coordinates.from_raw(start)
        )
    return finite_fit(data, objective, solution)
