"""Choose a ridge's precision by leave-one-out log loss.

Each slope, in the units of ``prior_units``, has a normal prior of precision ``lam``.
The criterion is the summed leave-one-out log loss plus ``(log(4 lam) / 2.5)**2 / 2``, a
log-normal prior on ``lam`` without which a few events would choose wildly.

The search walks downhill on the powers of 4, fits a parabola to the last three, and
rounds its vertex to a power of the square root of 2. Its fits are rough, but each takes
Newton steps from the one before, and those do not depend on units or on order.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._linalg.factor import Factor
from .._typing import Array
from .groups import Folds
from .leave_one_out import (
    LeftOut,
    Quadratic,
    affords_factor,
    block_loss,
    choose_method,
    factor_at,
    folds_of,
    log_loss,
)
from .losses import LogisticLoss
from .newton import Control, Solution, minimize
from .objective import Objective
from .penalties import Ridge, ridge
from .reduction import (
    NARROW,
    Reduction,
    cheapest,
    lifted,
    prefers_products,
    row_span,
    used_columns,
)
from .shift import balancing_shift, tally_scores
from .start import null_parameters, solve
from .units import prior_units

_BASE = 4.0
_STEPS_PER_RUNG = 4
# The prior on the precision: its median, and the deviation of its logarithm.
_MEDIAN, _LOG_DEVIATION = 0.25, 2.5
# Newton decrements, in standard errors. The free last step squares them.
_ROUGH, _FINE = 0.3, 1e-3
_ROUGH_ITERATIONS = 100
# At 4**20 no slope is left, and at 4**-20 no prior.
_LAST_RUNG = 20


@dataclass(frozen=True)
class TunedFit:
    """The ridge fit whose ``precision``, in the prior's units, predicts best.

    ``loss`` is its leave-one-out log loss. Added to the intercept, ``shift`` makes the
    left-out probabilities sum to the events' weight. It is 0 without an intercept.
    """

    precision: float
    objective: Objective
    solution: Solution
    loss: float
    shift: float


@dataclass(frozen=True)
class _Path:
    """The fits at each multiple of one objective's ridge.

    ``unit`` is the weight that counts as one row. ``exact`` says that leave-one-out
    factors the Hessian.
    """

    objective: Objective
    frequency: bool
    unit: float
    exact: bool
    folds: Folds | None

    def at(self, rung: float) -> Objective:
        return _tightened(self.objective, _BASE**rung)

    def moved(
        self, solution: Solution, rung: float, to: float, control: Control
    ) -> Solution:
        """Refit at another rung. The first step needs no pass over the rows."""
        point, objective = solution.point, self.at(to)
        value, gradient, _ = self.at(rung).penalty.terms(point.theta, None)
        bare = replace(
            point, value=point.value - value, gradient=point.gradient - gradient
        )
        return minimize(objective, objective.penalized(bare), control)

    def left_out(self, solution: Solution, rung: float) -> LeftOut:
        objective, curvature = self.at(rung), solution.point.curvature
        whitener = None
        if self.exact and isinstance(curvature, Factor):
            whitener = curvature.whitener
        elif self.exact:
            whitener = factor_at(objective, solution.point.theta).whitener
        copies = self.frequency and self.folds is None
        fit = Quadratic(solution.theta, solution.point.theta, copies)
        return LeftOut(fit, choose_method(objective, fit, whitener, self.folds))

    def criterion(self, solution: Solution, rung: int) -> float:
        loss = self.objective.rows.reduce(
            partial(block_loss, self.left_out(solution, rung))
        )
        distance = np.log(_BASE**rung / _MEDIAN) / _LOG_DEVIATION
        return loss / self.unit + distance**2 / 2


def _tightened(objective: Objective, factor: float) -> Objective:
    penalty = objective.penalty
    assert isinstance(penalty, Ridge)
    return replace(objective, penalty=Ridge(factor * penalty.precision))


def tune(
    data: Dataset,
    control: Control,
    *,
    free: Array | None = None,
    start: Array | None = None,
    precision: float | None = None,
    factor: bool = True,
) -> TunedFit:
    """Fit unmixed data at the best precision.

    ``start`` is an earlier fit and ``precision`` its own: they save passes, and do not
    steer the search. Without ``factor``, the solution's curvature need not be a
    ``Factor``, which saves most of the time on sparse or wide data.
    """
    units = prior_units(data)
    free = data.candidates if free is None else free
    free = free[np.append(True, units > 0)[free]]
    # Sampling weights have no scale of their own, so a typical event counts as one.
    unit = 1.0 if data.frequency else data.totals[1] / data.counts[1]
    whole = Objective(data.rows, LogisticLoss(), ridge(data, unit * units**2), free)
    reduction, exact = _reduce(data, whole)
    objective = whole if reduction is None else reduction.objective
    grouped = data.pilot.groups is not None
    folds = folds_of(objective, exact=exact) if grouped else None
    path = _Path(objective, data.frequency, unit, exact, folds)

    first = _first_rung(reduction, len(free))
    # Large data take paths that depend on storage and order, so those fits converge.
    n_rows = data.totals.sum() if data.frequency else data.counts.sum()
    large = n_rows >= 16000 or (exact and n_rows * objective.rows.n_columns > 300_000)
    rough = Control(_FINE if large else _ROUGH, _ROUGH_ITERATIONS, unit**0.5)
    if reduction is not None:
        null = reduction.lower(null_parameters(data, whole))
        solution = minimize(path.at(first), path.at(first).evaluate(null, True), rough)
    else:
        solution = solve(data, path.at(first), rough, start if large else None)
    best, near, solution = _search(path, first, solution, rough)

    chosen = unit * _BASE**best
    solution = path.moved(solution, near, best, control)
    loss, tally = objective.rows.reduce(
        partial(_summary, path.left_out(solution, best))
    )
    shift = balancing_shift(tally, data.totals[1]) if whole.free_intercept else 0.0
    whole = _tightened(whole, _BASE**best)
    if reduction is not None:
        whole = replace(whole, matrix_free=not factor and prefers_products(data))
        solution = lifted(reduction, whole, solution)
    return TunedFit(chosen, whole, solution, loss, shift)


def _reduce(data: Dataset, objective: Objective) -> tuple[Reduction | None, bool]:
    """Return a smaller objective if there is one, and whether to factor its Hessian."""
    if data.rows.n_columns <= NARROW:
        return None, True
    used = used_columns(objective, data.held, data.frequency)
    if affords_factor(used):
        return row_span(used), True
    return cheapest(used), False


def _first_rung(reduction: Reduction | None, n_free: int) -> int:
    """Start where the prior gives a row's score a variance of about 1, or less."""
    active = float(n_free)
    if reduction is not None and reduction.mostly_zero:
        active = 4 * reduction.n_values / reduction.n_rows
    return int(np.log(max(active, 1)) / np.log(_BASE) - 0.4)


def _search(
    path: _Path, rung: int, solution: Solution, control: Control
) -> tuple[float, int, Solution]:
    """Return the best rung, and the nearest whole one with its fit."""
    fits, values = {rung: solution}, {rung: path.criterion(solution, rung)}
    while abs(rung) < _LAST_RUNG:
        for other in (rung - 1, rung + 1):
            if other not in fits:
                fits[other] = path.moved(fits[rung], rung, other, control)
                values[other] = path.criterion(fits[other], other)
            if values[other] < values[rung]:
                fits, rung = {rung: fits[rung], other: fits[other]}, other
                break
        else:
            below, above = (values[rung + side] - values[rung] for side in (-1, 1))
            vertex = (below - above) / (2 * (below + above)) if below + above else 0
            best = rung + round(vertex * _STEPS_PER_RUNG) / _STEPS_PER_RUNG
            return best, rung, fits[rung]
    return rung, rung, fits[rung]


def _summary(left: LeftOut, block: Block) -> tuple[float, Array]:
    scores = left.scores(block)[0]
    return log_loss(block, scores), tally_scores(block, scores)
