"""Ridge fits along the multiples of one penalty, each from the one before.

A multiple is named by its ``rung``: it is ``BASE**rung``.
"""

from dataclasses import dataclass, replace

from .._data.dataset import Dataset
from .._data.embedding import NARROW
from .._data.rows import LocalRows, Rows
from .._linalg.factor import Factor
from .._typing import Array
from .groups import Folds
from .leave_one_out import (
    LeftOut,
    affords_factor,
    choose_method,
    factor_at,
    folds_of,
)
from .newton import Control, Solution, minimize
from .objective import Objective
from .penalties import Ridge
from .quadratic import Quadratic
from .reduction import (
    FETCHED_VALUES,
    Reduction,
    cheapest,
    lifted,
    row_span,
    used_columns,
)
from .start import solve, solve_reduced, with_held

BASE = 4.0


@dataclass(frozen=True)
class RidgePath:
    """The fits of ``whole``, which are made in its ``reduction`` if it has one.

    ``exact`` says that leaving out rows, or else ``folds``, factors the Hessian.
    ``events`` are kept at hand if that saves passes.
    """

    data: Dataset
    whole: Objective
    reduction: Reduction | None
    exact: bool
    folds: Folds | None
    events: Rows | None

    @classmethod
    def of(cls, data: Dataset, whole: Objective) -> "RidgePath":
        """Find the cheapest form of a logistic fit that penalises each free slope."""
        reduction, exact, objective = None, True, whole
        if data.rows.n_columns > NARROW:
            used = used_columns(whole, data.held, data.frequency)
            exact = affords_factor(used)
            reduction = row_span(used) if exact else cheapest(used)
            objective = reduction.objective
            if exact and objective.rows is whole.rows and not whole.matrix_free:
                reduction = None
        grouped = data.pilot.groups is not None
        folds = folds_of(objective, exact=exact) if grouped else None
        rows, events = objective.rows, None
        if rows.slow_to_read and data.counts[1] * rows.n_columns <= FETCHED_VALUES:
            events = LocalRows.of(rows.gather(lambda block: block.present(True)))
        return cls(data, whole, reduction, exact, folds, events)

    def at(self, rung: float) -> Objective:
        """Return the objective in which a rung is fitted."""
        reduction = self.reduction
        return _tightened(reduction.objective if reduction else self.whole, rung)

    def fit(self, rung: float, control: Control, start: Array | None) -> Solution:
        """Fit a rung, from parameters of the whole objective if they help."""
        objective = self.at(rung)
        if self.reduction is None:
            return solve(self.data, objective, control, start)
        reduction = replace(self.reduction, objective=objective)
        return solve_reduced(self.data, self.whole, reduction, control, start)

    def moved(
        self,
        solution: Solution,
        rung: float,
        to: float,
        control: Control,
        start: Array | None = None,
    ) -> Solution:
        """Refit at another rung, from the solution or from ``start`` if that is lower.

        From the solution, the first Newton step needs no pass over the rows.
        """
        point, objective = solution.point, self.at(to)
        value, gradient, _ = self.at(rung).penalty.terms(point.theta, None)
        value, gradient = point.value - value, point.gradient - gradient
        point = objective.penalized(point._replace(value=value, gradient=gradient))
        if start is not None:
            theta = with_held(self.data, self.whole, start)
            theta = self.reduction.lower(theta) if self.reduction else theta
            warm = objective.evaluate(theta, True)
            point = warm if warm.value < point.value else point
        return minimize(objective, point, control)

    def left_out(self, solution: Solution, rung: float) -> LeftOut:
        """Return the left-out scores, for blocks of the objective ``at(rung)``."""
        objective, point = self.at(rung), solution.point
        whitener = None
        if self.exact and isinstance(point.curvature, Factor):
            whitener = point.curvature.whitener
        elif self.exact:
            whitener = factor_at(objective, point.theta).whitener
        fit = Quadratic(solution.theta, point.theta, self.folds is not None)
        return LeftOut(
            fit, choose_method(objective, fit, whitener, self.folds, self.events)
        )

    def lift(self, theta: Array) -> Array:
        """Return a fit's parameters on the data's own columns."""
        return theta if self.reduction is None else self.reduction.lift(theta)

    def in_whole(self, solution: Solution, rung: float) -> tuple[Objective, Solution]:
        """Return a rung's objective and solution on the data's own columns."""
        whole = _tightened(self.whole, rung)
        if self.reduction is None:
            return whole, solution
        return whole, lifted(self.reduction, whole, solution)


def _tightened(objective: Objective, rung: float) -> Objective:
    assert isinstance(objective.penalty, Ridge)
    precision = BASE**rung * objective.penalty.precision
    return replace(objective, penalty=replace(objective.penalty, precision=precision))
