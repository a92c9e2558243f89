"""Damped Newton, with BFGS updates standing in for Hessians that cost much."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from .._linalg.conjugate_gradients import Curvature
from .._linalg.precision import HALF_PRECISION
from .._typing import Array
from .line_search import search_line
from .objective import Objective, Point
from .schedule import HessianSchedule, has_costly_hessian

# A last Newton step squares the error, so a costly solve may stop this far short.
_SHORTFALL = 30
# A Newton step that leaves a decrement under this has changed the Hessian by under 5%,
# even for a level with one event.
_UNCHANGED = 1e-3
_REMEMBERED_STEPS = 8
# With a decrement under this, each Newton step should cut it by more than this.
_NEAR_INFIMUM = 0.1
# Decrements that fall at this rate are converging quadratically.
_QUADRATIC = 0.01
# Under this relative decrement, a Newton step that fails to gain has met rounding.
_ROUNDING_FLOOR = 64 * HALF_PRECISION


class Status(Enum):
    CONVERGED = auto()
    # The objective seems to fall for ever along some direction.
    DIVERGING = auto()
    # An iterate has proved that it does.
    SEPARATED = auto()
    UNFINISHED = auto()


@dataclass(frozen=True)
class Control:
    """When to stop. ``tol`` bounds the Newton decrement divided by ``scale``.

    ``report`` receives each iteration's decrement as a multiple of its goal.
    Without ``needs_optimum``, a value near the infimum is enough. A ``watchful``
    solve that may diverge stops as soon as its convergence looks only linear.
    Without ``needs_hessian``, the last Hessian may be a longer step from the optimum.
    """

    tol: float
    max_iter: int
    scale: float = 1.0
    report: Callable[[float], None] | None = None
    needs_optimum: bool = True
    watchful: bool = False
    needs_hessian: bool = True


@dataclass(frozen=True)
class Solution:
    """``point`` is the last evaluation, and ``theta`` one free Newton step past it."""

    theta: Array
    point: Point
    status: Status
    n_iter: int


def minimize(
    objective: Objective,
    point: Point,
    control: Control,
    curvature: Curvature | None = None,
    may_diverge: bool = False,
) -> Solution:
    """Minimise from ``point``. If that has no curvature, ``curvature`` stands in.

    Convergence is judged on an exact Hessian, or without ``needs_hessian`` on one from
    close by, and needs a Newton step that moves no row's score by 1/2. Such a step
    leaves every residual its sign while cancelling the gradient, which proves that a
    finite optimum exists. With ``may_diverge``, the search gives up at the first sign
    that none does.
    """
    costly, scale = has_costly_hessian(objective), control.scale
    goal = _goal(control, costly)
    foresees = not (control.needs_hessian or objective.wide)
    schedule = HessianSchedule(objective, goal, control.needs_optimum)
    # Such a penalty's Hessian is itself a stand-in, which the last steps can improve.
    memory = _REMEMBERED_STEPS if objective.penalty.needs_hessian else 0
    updates: list[tuple[Array, Array]] = []
    # The last point with an exact Hessian, for as long as that still holds.
    recent = None
    for iteration in range(1, control.max_iter + 1):
        if may_diverge and point.separates:
            return Solution(point.theta, point, Status.SEPARATED, iteration)
        if math.isinf(point.value):
            break
        exact = point.curvature is not None
        if exact:
            curvature, updates = point.curvature, updates[-memory:] if memory else []
        assert curvature is not None
        step = -_solve(curvature, updates, point.gradient)
        decrement = math.sqrt(max(-point.gradient.dot(step), 0))
        if control.report:
            control.report(decrement / goal)
        rate = schedule.record(decrement)
        at_floor = decrement < _ROUNDING_FLOOR * scale and rate > 0.5
        if decrement <= goal and not control.needs_optimum:
            point = point._replace(curvature=curvature)
            return Solution(point.theta, point, Status.CONVERGED, iteration)
        if exact and may_diverge and curvature.singular:
            return Solution(point.theta, point, Status.DIVERGING, iteration)
        foreseen = (
            foresees and exact != costly and _left(decrement, rate, exact) <= goal
        )
        recent = point if exact else recent if decrement < _UNCHANGED else None
        if recent and (foreseen or (exact and (decrement <= goal or at_floor))):
            point = point._replace(
                hessian=recent.hessian, lightest=recent.lightest, curvature=curvature
            )
            if _is_settled(objective, point, step, decrement):
                return Solution(point.theta + step, point, Status.CONVERGED, iteration)
            if may_diverge:
                return Solution(point.theta, point, Status.DIVERGING, iteration)
        slow = exact and decrement < _NEAR_INFIMUM and rate > _NEAR_INFIMUM
        if (
            may_diverge
            and control.watchful
            and slow
            and not _is_settled(objective, point, step, decrement)
        ):
            return Solution(point.theta, point, Status.DIVERGING, iteration)
        refresh = schedule.is_due(
            len(updates), exact, scale if foresees and not recent else 0
        )
        following = search_line(objective, point, step, refresh, may_diverge)
        if following is None and exact:
            done = decrement < 100 * _ROUNDING_FLOOR * scale
            status = Status.CONVERGED if done else Status.UNFINISHED
            if may_diverge and not _is_settled(objective, point, step, decrement):
                status = Status.DIVERGING
            return Solution(point.theta, point, status, iteration)
        if following is None or (refresh and following.curvature is None):
            following = objective.evaluate((following or point).theta, True)
        if following.curvature is None or (memory and decrement < _NEAR_INFIMUM):
            change = following.theta - point.theta, following.gradient - point.gradient
            if change[0] @ change[1] > 0:
                updates.append(change)
        point = following
    if point.curvature is None:
        point = objective.evaluate(point.theta, True)
    return Solution(point.theta, point, Status.UNFINISHED, control.max_iter)


def _goal(control: Control, costly: bool) -> float:
    """Return the decrement at which to stop."""
    goal = control.tol * control.scale
    if costly and control.needs_optimum and control.needs_hessian:
        return min(max(_ROUNDING_FLOOR * control.scale, goal), _SHORTFALL * goal)
    return goal


def _left(decrement: float, rate: float, exact: bool) -> float:
    """Foresee the decrement that the next step will leave, if the last one shows it.

    Newton's step squares the rate. One on the Hessian before it about doubles it.
    """
    if not 0 < rate < _QUADRATIC:
        return np.inf
    return decrement * (rate**2 if exact else 3 * rate)


def _is_settled(
    objective: Objective, point: Point, step: Array, decrement: float
) -> bool:
    # No leverage exceeds 1, so a score moves by at most decrement / sqrt(curvature).
    if 4 * decrement**2 < point.lightest and not objective.wide:
        return True
    return objective.largest_change(point.theta, step) < 0.5


def _solve(
    curvature: Curvature, updates: list[tuple[Array, Array]], vector: Array
) -> Array:
    """Apply the inverse Hessian after BFGS updates, by the two-loop recursion."""
    shares = []
    for step, change in reversed(updates):
        shares.append(step @ vector / (step @ change))
        vector = vector - shares[-1] * change
    vector = curvature.solve(vector)
    for (step, change), share in zip(updates, reversed(shares), strict=True):
        vector = vector + (share - change @ vector / (step @ change)) * step
    return vector
