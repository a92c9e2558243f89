"""Choose between the limit and the ordinary fit, and make that fit."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from .._data.basis import find_basis, resolved_columns
from .._data.dataset import Dataset
from .._glm.losses import LimitLoss, LogisticLoss, Loss
from .._glm.newton import Control, Solution, minimize
from .._glm.objective import Objective
from .._glm.penalties import ridge, weak_prior
from .._glm.schedule import has_costly_hessian
from .._glm.separation import Separation, find_separation
from .._glm.start import solve
from .._typing import Array
from .sandwich import Sandwich, build_sandwich
from .tilt import Tilt

ROWS_PER_PARAMETER = 3


class Reason(Enum):
    """Why ``regime="auto"`` did not fit the limit."""

    OUTSIDE = auto()
    THIN = auto()


@dataclass(frozen=True)
class Fit:
    """One loss's fit. ``sandwich`` is None for data too wide to have one."""

    objective: Objective
    solution: Solution
    separation: Separation
    weak_prior: bool
    tilt: Tilt
    sandwich: Sandwich | None


@dataclass(frozen=True)
class Outcome:
    """The chosen fit (None if the limit was demanded in vain), and why."""

    fit: Fit | None
    basis: Array
    limit_exists: bool
    tilt: Tilt | None
    reason: Reason | None = None

    @property
    def rank(self) -> int:
        return len(self.basis) - 1


@dataclass(frozen=True)
class Problem:
    """The data and settings of a fit. ``frequency`` says that weights count rows."""

    data: Dataset
    C: float
    frequency: bool
    control: Control


def choose_regime(problem: Problem, regime: str) -> Outcome:
    """Fit the first regime that the data support, among those that are allowed."""
    data = problem.data
    found = find_basis(data, data.candidates)
    basis = (
        found.kept if found.data is data else resolved_columns(data, data.candidates)[0]
    )
    rank = len(basis) - 1
    separation, exists = find_limit(data, basis, problem.control)
    limit = None
    if separation.fit is not None or (regime == "limit" and np.isfinite(problem.C)):
        limit = _fit(problem, LimitLoss(data.event_sum), basis, separation, not exists)
    outcome = Outcome(limit, basis, exists, limit.tilt if limit else None)
    if regime == "limit":
        return outcome
    enough = ROWS_PER_PARAMETER * (rank + 1)
    if regime == "auto" and limit and limit.tilt.effective_size >= enough:
        return outcome

    separation = find_separation(data, LogisticLoss(), basis, problem.control)
    many = data.rows.n_columns >= data.counts.sum()
    if found.null.size and (separation.fit is None or many):
        # Columns that are redundant only for want of rows still tell new rows apart.
        basis = np.flatnonzero(np.append(1, data.columns.range))
    prior = regime == "auto" or not separation.exists or len(basis) > rank + 1
    finite = _fit(problem, LogisticLoss(), basis, separation, prior)
    if regime == "finite":
        return replace(outcome, fit=finite)
    return replace(outcome, fit=finite, reason=Reason.THIN if limit else Reason.OUTSIDE)


def find_limit(
    data: Dataset, basis: Array, control: Control
) -> tuple[Separation, bool]:
    """Seek the unpenalised limit, and say whether it exists."""
    separation = find_separation(data, LimitLoss(data.event_sum), basis, control)
    curvature = separation.fit.point.curvature if separation.fit else None
    # A singular Hessian means that the majority is flat where the events vary.
    flat = curvature is None or curvature.singular
    return separation, separation.exists and not flat


def _fit(
    problem: Problem, loss: Loss, basis: Array, separation: Separation, prior: bool
) -> Fit:
    """Fit with the caller's ``C`` if it is finite, else with the prior if needed."""
    data, control = problem.data, problem.control
    penalty = ridge(data, 1 / problem.C)
    if np.isfinite(problem.C):
        prior, basis = False, np.arange(len(penalty.precision))
    elif prior:
        penalty = weak_prior(data)
    objective = Objective(data.rows, loss, penalty, basis)
    plain = separation.fit if separation.exists else None
    if plain is not None and not penalty:
        solution = plain
    elif plain is not None and has_costly_hessian(objective):
        solution = minimize(objective, objective.penalized(plain.point), control)
    else:
        solution = solve(data, objective, control)
    tilt, sandwich = build_sandwich(data, objective, solution, problem.frequency)
    return Fit(objective, solution, separation, prior, tilt, sandwich)
