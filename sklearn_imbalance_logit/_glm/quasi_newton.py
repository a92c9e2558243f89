"""Newton's step, or BFGS's in its place until a fresh Hessian repays its cost.

On large data, this and a subsample's start and checks halve the time of a fit.
"""

import math

import numpy as np

from .._linalg.conjugate_gradients import Curvature
from .._typing import Array
from .objective import Objective, Point

# A Hessian that costs fewer passes than this is refreshed at the first poor step.
_CHEAP_HESSIAN = 5
# Under a penalty whose Hessian is itself a stand-in, so many steps near the optimum
# improve on it.
_REMEMBERED_STEPS, _NEAR_OPTIMUM = 8, 0.1


class Steps:
    """One solve's last Hessian, the BFGS updates since, and its Newton decrements."""

    def __init__(self, objective: Objective, curvature: Curvature | None) -> None:
        self.objective, self.curvature = objective, curvature
        self.updates: list[tuple[Array, Array]] = []
        self.decrements = [np.inf, np.inf]
        self.memory = _REMEMBERED_STEPS * objective.penalty.needs_hessian

    @property
    def rate(self) -> float:
        """The last decrement's ratio to the one before."""
        return self.decrements[-1] / (self.decrements[-2] or np.inf)

    def propose(self, point: Point) -> tuple[Array, float]:
        """Return the step and its decrement, by the two-loop recursion."""
        if point.curvature is not None:
            self.curvature = point.curvature
            self.updates = self.updates[-self.memory :] if self.memory else []
        assert self.curvature is not None
        vector, shares = point.gradient, []
        for step, change in reversed(self.updates):
            shares.append(step @ vector / (step @ change))
            vector = vector - shares[-1] * change
        vector = self.curvature.solve(vector)
        for (step, change), share in zip(self.updates, reversed(shares), strict=True):
            vector = vector + (share - change @ vector / (step @ change)) * step
        self.decrements.append(math.sqrt(max(point.gradient.dot(vector), 0)))
        return -vector, self.decrements[-1]

    def learn(self, point: Point, following: Point) -> None:
        """Note how the gradient changed over a step."""
        near = self.memory and self.decrements[-1] < _NEAR_OPTIMUM
        if following.curvature is None or near:
            step = following.theta - point.theta
            if step @ (change := following.gradient - point.gradient) > 0:
                self.updates.append((step, change))

    def wants_hessian(self, point: Point, goal: float, ends_exact: bool) -> bool:
        """Say whether the next point needs one, on the way to the ``goal``."""
        earlier, _, decrement = self.decrements[-3:]
        if not (self.objective.has_costly_hessian and decrement):
            return True
        # About how many passes without the Hessian one with it costs.
        cost = min(2 + self.objective.rows.n_columns / 30, 12)
        # It pays if, at the recent rate, more passes than that remain.
        outlook = min(decrement / (earlier or np.inf), 1) ** (1 + cost / 2)
        slow = len(self.updates) >= 3 and outlook > max(goal / decrement, 1e-3)
        # A stand-in that does not halve the error has missed, say, a small level.
        poor = point.curvature is None and self.rate > 0.5 and cost < _CHEAP_HESSIAN
        return (
            slow or poor or (ends_exact and 3 * decrement * (self.rate or 0.1) <= goal)
        )
