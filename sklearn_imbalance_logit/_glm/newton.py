"""Newton's method with a line search (Boyd and Vandenberghe, 2004, algorithm 9.5)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from .._linalg.conjugate_gradients import Curvature
from .._linalg.precision import HALF_PRECISION
from .._typing import Array
from .line_search import search_line
from .objective import Objective, Point
from .quasi_newton import Steps

# A last Newton step squares the error, so a costly solve may stop this far short.
_SHORTFALL = 30
# With a decrement under this, each Newton step should cut it by more than this.
_LINEAR = 0.1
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
    Without ``needs_optimum``, a value near the infimum is enough. Without
    ``needs_hessian``, ``tol`` need only hold after the last step. A ``watchful`` solve
    that may diverge stops as soon as its convergence looks only linear.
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

    With ``may_diverge``, the search gives up at the first sign that no optimum exists.
    """
    steps = Steps(objective, curvature)
    rule = _StoppingRule(objective, control, may_diverge)
    for iteration in range(1, control.max_iter + 1):
        if math.isinf(point.value):
            break
        if may_diverge and point.separates:
            return Solution(point.theta, point, Status.SEPARATED, iteration)
        step, decrement = steps.propose(point)
        if status := rule.verdict(point, step, decrement, steps.rate):
            final = status is Status.CONVERGED and control.needs_optimum
            point = point._replace(curvature=steps.curvature)
            return Solution(point.theta + step * final, point, status, iteration)
        refresh = steps.wants_hessian(point, rule.near, control.needs_optimum)
        following = search_line(objective, point, step, refresh, may_diverge)
        if following is None and point.curvature is not None:
            status = rule.if_stalled(point, step, decrement)
            return Solution(point.theta, point, status, iteration)
        if following is None or (refresh and following.curvature is None):
            following = objective.evaluate((following or point).theta, True)
        steps.learn(point, following)
        point = following
    if point.curvature is None:
        point = objective.evaluate(point.theta, True)
    return Solution(point.theta, point, Status.UNFINISHED, control.max_iter)


class _StoppingRule:
    """Judges a solve by its Newton steps on exact Hessians.

    A step that moves no row's score by 1/2 leaves every residual its sign while
    cancelling the gradient, which proves that a finite optimum exists. One that moves
    them by at most ``c`` leaves at most about ``c / 2`` of the decrement (Bach, 2010).

    Attributes
    ----------
    goal : the decrement at which to stop.
    near : a decrement from which the last step may be the only one needed.
    """

    def __init__(
        self, objective: Objective, control: Control, may_diverge: bool
    ) -> None:
        self.objective, self.control, self.may_diverge = objective, control, may_diverge
        self.floor = _ROUNDING_FLOOR * control.scale
        self.goal = self.near = goal = control.tol * control.scale
        if control.needs_optimum and not (control.needs_hessian or objective.wide):
            self.near = max(math.sqrt(goal), goal)
        elif control.needs_optimum and objective.has_costly_hessian:
            self.goal = self.near = min(max(self.floor, goal), _SHORTFALL * goal)

    def verdict(
        self, point: Point, step: Array, decrement: float, rate: float
    ) -> Status | None:
        """Return None to go on. ``rate`` is the decrement's ratio to the one before."""
        if self.control.report:
            self.control.report(decrement / self.goal)
        if not self.control.needs_optimum:
            return Status.CONVERGED if decrement <= self.goal else None
        if point.curvature is None:
            return None
        if self.may_diverge and point.curvature.singular:
            return Status.DIVERGING
        if decrement <= self.goal or (decrement < self.floor and rate > 0.5):
            if self._moves_under(0.5, point, step, decrement):
                return Status.CONVERGED
            return Status.DIVERGING if self.may_diverge else None
        if self.may_diverge and self.control.watchful and decrement < _LINEAR < rate:
            settled = self._moves_under(0.5, point, step, decrement)
            return None if settled else Status.DIVERGING
        enough = min(2 * self.goal / decrement, 0.5)
        if decrement <= self.near and self._moves_under(enough, point, step, decrement):
            return Status.CONVERGED
        return None

    def if_stalled(self, point: Point, step: Array, decrement: float) -> Status:
        """Judge a step along which rounding hides any gain."""
        if self.may_diverge and not self._moves_under(0.5, point, step, decrement):
            return Status.DIVERGING
        return Status.CONVERGED if decrement < 100 * self.floor else Status.UNFINISHED

    def _moves_under(
        self, most: float, point: Point, step: Array, decrement: float
    ) -> bool:
        # No leverage exceeds 1, so no score moves over decrement / sqrt(curvature).
        if decrement**2 < most**2 * point.lightest and not self.objective.wide:
            return True
        return self.objective.largest_change(point.theta, step) < most
