"""Ridge fits along the multiples of one penalty, each from the one before.

A multiple is named by its ``rung``: it is ``BASE**rung``.
"""

from dataclasses import dataclass, replace

from .._data.dataset import Dataset
from .._data.rows import Rows
from .._data.subspace import NARROW
from .._linalg.factor import Cholesky
from .._typing import Array
from .leave_one_out import (
    LeftOut,
    affords_factor,
    choose_method,
    factor_at,
    folds_of,
)
from .left_out_groups import Folds
from .newton import Control, Solution, minimize
from .objective import Objective
from .penalties import Ridge
from .quadratic import Quadratic
from .start import solve, solve_smaller, with_held
from .wide import Sparsity, cheapest, on_row_span, on_used_columns, widened

BASE = 4.0


@dataclass(frozen=True)
class RidgePath:
    """The fits of ``whole``, which on wide data are made in a ``smaller`` form.

    ``exact`` says that leaving out rows, or else ``folds``, factors the Hessian.
    ``events`` are kept at hand if that saves passes.
    """

    data: Dataset
    whole: Objective
    smaller: Objective
    sparsity: Sparsity | None
    exact: bool
    folds: Folds | None
    events: Rows | None

    @classmethod
    def of(cls, data: Dataset, whole: Objective) -> "RidgePath":
        """Find the cheapest form of a logistic fit that penalises each free slope."""
        smaller, sparsity, exact = whole, None, True
        if data.rows.n_columns > NARROW:
            sparsity = Sparsity.of(whole, data.held, data.frequency)
            if exact := affords_factor(sparsity, whole):
                smaller = on_row_span(on_used_columns(whole, sparsity), sparsity)
            else:
                smaller = cheapest(whole, sparsity)
        grouped = data.pilot.groups is not None
        folds = folds_of(smaller, exact=exact) if grouped else None
        rows, events = smaller.rows, None
        if rows.slow_to_read:
            events = rows.subset(lambda block: block.present(True))
            events = events.at_hand(data.counts[1] * rows.n_columns)
        return cls(data, whole, smaller, sparsity, exact, folds, events)

    def at(self, rung: float) -> Objective:
        """Return the objective in which a rung is fitted."""
        return _tightened(self.smaller, rung)

    def fit(self, rung: float, control: Control, start: Array | None) -> Solution:
        """Fit a rung, from parameters of the whole objective if they help."""
        if self.sparsity is None:
            return solve(self.data, self.at(rung), control, start)
        return solve_smaller(self.data, self.whole, self.at(rung), control, start)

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
            theta = objective.made_by.from_raw(with_held(self.data, self.whole, start))
            warm = objective.evaluate(theta, True)
            point = warm if warm.value < point.value else point
        return minimize(objective, point, control)

    def left_out(self, solution: Solution, rung: float) -> LeftOut:
        """Return the left-out scores, for blocks of the objective ``at(rung)``."""
        objective, point = self.at(rung), solution.point
        whitener = None
        if self.exact and isinstance(point.curvature, Cholesky):
            whitener = point.curvature.whitener
        elif self.exact:
            whitener = factor_at(objective, point.theta).whitener
        fit = Quadratic(solution.theta, point.theta, self.folds is not None)
        return LeftOut(
            fit, choose_method(objective, fit, whitener, self.folds, self.events)
        )

    def in_whole(self, solution: Solution, rung: float) -> tuple[Objective, Solution]:
        """Return a rung's objective and solution on the data's own columns."""
        whole = _tightened(self.whole, rung)
        return whole, widened(solution, self.smaller, whole)


def _tightened(objective: Objective, rung: float) -> Objective:
    assert isinstance(objective.penalty, Ridge)
    precision = BASE**rung * objective.penalty.precision
    return replace(objective, penalty=replace(objective.penalty, precision=precision))
