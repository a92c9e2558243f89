"""When a fresh Hessian repays its cost."""

import numpy as np

from .objective import Objective

# With fewer values than this, a Hessian costs little more than the Python around it.
_COSTLY_VALUES = 300_000
# A Hessian that costs fewer passes than this is refreshed at the first poor step.
_CHEAP_HESSIAN = 5
# From a third of this, one Newton step and one more on its Hessian leave about 1e-6.
_EARLY = 0.03


def has_costly_hessian(objective: Objective) -> bool:
    """Say whether a pass with the Hessian costs several passes without."""
    rows = objective.rows
    every_time = objective.wide or rows.slow_to_read or objective.penalty.needs_hessian
    return rows.n_rows * rows.n_columns > _COSTLY_VALUES and not every_time


class HessianSchedule:
    """Follows a solve's Newton decrements on their way to ``goal``."""

    def __init__(self, objective: Objective, goal: float, ends_exact: bool) -> None:
        self.costly = has_costly_hessian(objective)
        self.goal = goal
        self.ends_exact = ends_exact
        # About how many passes without the Hessian one with it costs.
        self.cost = min(2 + objective.rows.n_columns / 30, 12)
        self.decrements = [np.inf, np.inf]

    def record(self, decrement: float) -> float:
        """Note a decrement, and return its ratio to the one before."""
        rate = decrement / self.decrements[-1]
        self.decrements.append(decrement or np.inf)
        return rate

    def is_due(self, n_updates: int, exact: bool, scale: float) -> bool:
        """Say whether the next point needs a Hessian, after some BFGS updates.

        Given the decrements' ``scale``, the last Hessian may be taken early, where it
        speeds up the remaining steps.
        """
        if not self.costly:
            return True
        earlier, previous, decrement = self.decrements[-3:]
        if np.isinf(decrement):
            return True
        rate = decrement / previous
        # A fresh Hessian pays if, at the recent rate, more passes than it costs remain.
        outlook = min(decrement / earlier, 1) ** (1 + self.cost / 2)
        slow = n_updates >= 3 and outlook > max(self.goal / decrement, 1e-3)
        # A stand-in that does not halve the error has missed, say, a small level.
        poor = not exact and rate > 0.5 and self.cost < _CHEAP_HESSIAN
        goal = max(self.goal, _EARLY * scale)
        last = self.ends_exact and 3 * decrement * (rate or 0.1) <= goal
        return slow or poor or last
