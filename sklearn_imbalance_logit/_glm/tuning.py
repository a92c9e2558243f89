"""Choose a ridge's precision by leave-one-out log loss.

Each slope, in its column's unit, has a normal prior of precision ``lam``. The criterion
is the summed leave-one-out log loss plus ``(log(4 lam) / 2.5)**2 / 2``: a log-normal
prior on ``lam``, without which a few events would choose wildly.

The search walks downhill on the powers of 4, fits a parabola to the last three, and
rounds its vertex to a power of ``2**(1 / 4)``. So small errors in its fits do not move
the answer at all.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._data.basis import well_conditioned
from .._data.blocks import Block
from .._data.dataset import Dataset
from .._typing import Array
from .leave_one_out import LeftOut, block_loss, log_loss
from .losses import LogisticLoss
from .newton import Control, Solution
from .objective import Objective
from .penalties import loses_digits, ridge
from .ridge_path import BASE, RidgePath
from .shift import balancing_shift, tally_scores
from .wide import prefers_products

# The prior on the precision: its median, and the deviation of its logarithm. A slope's
# deviation is then 2, near Gelman and others' (2008), and from 0.17 to 23 at 95%.
_MEDIAN, _LOG_DEVIATION = 0.25, 2.5
# Rounding to these moves a slope's prior deviation by at most 4%.
_STEPS_PER_RUNG = 8
# Past this rung either way, the smaller of the prior and the data is lost in rounding.
_LAST_RUNG = 20
# A Newton decrement, in standard errors. It leaves the vertex within about a thousandth
# of a step, whatever the start and however the rows are stored.
_SEARCH_TOL = 1e-3
_SEARCH_ITERATIONS = 100
# Wild values matter if they make some unit this many times as large.
_INFLATED = 2.0
# Flattening a useless slope gains about 1 in left-out loss (Akaike). To be counted in
# the units, wild values must gain twice that.
_MARGIN = 2.0


@dataclass(frozen=True)
class TunedFit:
    """The ridge fit whose ``precision``, for slopes in ``units``, predicts best.

    The prior is on the slopes of ``imputed``, and the fit is on those of ``data``.
    ``loss`` is its leave-one-out log loss. Added to the intercept, ``shift`` makes the
    left-out probabilities sum to the events' weight. It is 0 without an intercept.
    """

    precision: float
    units: Array
    imputed: Dataset
    data: Dataset
    objective: Objective
    solution: Solution
    loss: float
    shift: float


@dataclass(frozen=True)
class _Trial:
    """The fit at one rung of a path, and its criterion."""

    path: RidgePath
    rung: int
    solution: Solution
    criterion: float


def tune(
    data: Dataset,
    control: Control,
    *,
    free: Array | None = None,
    start: Array | None = None,
    factor: bool = True,
) -> TunedFit:
    """Fit unmixed data at the best precision.

    ``start`` is an earlier fit. It saves passes but does not steer the search, since
    the criterion may have several minima. Without ``factor`` the solution's curvature
    need not be a ``Factor``, which is costly on sparse data.
    """
    imputed = data.for_prior if free is None else data.imputed(free)
    tame, plain = imputed.units
    free = data.candidates if free is None else free
    free = free[np.append(True, tame > 0)[free]]
    unit, given, data = _unit_weight(data), data.rows.coordinates, imputed
    if loses_digits(data, ridge(data, unit * tame**2, imputed), free):
        data = well_conditioned(data, free)
    if start is not None and data.rows.coordinates is not given:
        start = data.rows.coordinates.from_raw(given.raw(start))
    rows, matrix_free = (
        data.for_leaving_out(data.rows),
        not factor and prefers_products(data),
    )

    def path_in(units: Array) -> RidgePath:
        penalty = ridge(data, unit * units**2, imputed)
        products = matrix_free and penalty.mixing is None
        return RidgePath.of(
            data, Objective(rows, LogisticLoss(), penalty, free, products)
        )

    path = path_in(tame)
    first = _trial(path, _first_rung(path), start)
    if (plain > _INFLATED * tame)[free[free > 0] - 1].any():
        trial, best = _better_descent(first, _trial(path_in(plain), first.rung, start))
    else:
        trial, best = _descend(first)
    units, path = tame if trial.path is path else plain, trial.path
    solution = path.moved(trial.solution, trial.rung, best, control, start)
    left = path.left_out(solution, best)
    loss, tally = path.at(best).rows.reduce(partial(_loss_and_tally, left))
    shift = balancing_shift(tally, data.totals[1]) if path.whole.free_intercept else 0.0
    fit = path.in_whole(solution, best)
    return TunedFit(unit * BASE**best, units, imputed, data, *fit, loss, shift)


def _unit_weight(data: Dataset) -> float:
    """Return what counts as one row: the mean weight that leaves with an event."""
    return float(data.unmixed.unit_weights[1])


def _better_descent(tame: _Trial, plain: _Trial) -> tuple[_Trial, float]:
    """Descend in the units without wild values, unless those with them do far better.

    A sentinel should not flatten its slope. But a slope that ignores a tail which new
    rows share makes confident mistakes, and the rows left out show them.
    """
    if plain.criterion < tame.criterion - _MARGIN:
        return _descend(plain)
    tame, best = _descend(tame)
    if abs(tame.rung - plain.rung) > 1:
        start = tame.path.smaller.made_by.raw(tame.solution.theta)
        plain = _trial(plain.path, tame.rung, start)
    plain, other = _descend(plain)
    return (
        (plain, other) if plain.criterion < tame.criterion - _MARGIN else (tame, best)
    )


def _descend(trial: _Trial) -> tuple[_Trial, float]:
    """Return the lowest trial downhill of one, and the best rung within half of it."""
    path, criteria = trial.path, {trial.rung: trial.criterion}
    while abs(trial.rung) < _LAST_RUNG:
        rungs = trial.rung - 1, trial.rung + 1
        if all(rung in criteria for rung in rungs):
            below, above = (criteria[rung] - trial.criterion for rung in rungs)
            bent = below != above and np.isfinite(below + above)
            vertex = (below - above) / (2 * (below + above)) if bent else 0
            return trial, trial.rung + round(vertex * _STEPS_PER_RUNG) / _STEPS_PER_RUNG
        rung = rungs[rungs[0] in criteria]
        solution = path.moved(trial.solution, trial.rung, rung, _control(path.data))
        other = _judged(path, rung, solution)
        criteria[rung] = other.criterion
        trial = other if other.criterion < trial.criterion else trial
    return trial, trial.rung


def _first_rung(path: RidgePath) -> int:
    """Start where the prior gives a row's score a variance of about 1.

    In its unit, a dense column has a variance of 1/4, and a sparse value a square of 1.
    """
    used, squares = path.sparsity, len(path.whole.free) / 4
    if used is not None and used.mostly_zero:
        squares = used.per_row
    # An offset that is irrational in base 4 keeps whole numbers from a tie.
    return int(np.log(np.e * max(squares, 1 / 4)) / np.log(BASE))


def _control(data: Dataset) -> Control:
    return Control(_SEARCH_TOL, _SEARCH_ITERATIONS, _unit_weight(data) ** 0.5)


def _trial(path: RidgePath, rung: int, start: Array | None) -> _Trial:
    return _judged(path, rung, path.fit(rung, _control(path.data), start))


def _judged(path: RidgePath, rung: int, solution: Solution) -> _Trial:
    loss = path.at(rung).rows.reduce(partial(block_loss, path.left_out(solution, rung)))
    distance = np.log(BASE**rung / _MEDIAN) / _LOG_DEVIATION
    return _Trial(
        path, rung, solution, loss / _unit_weight(path.data) + distance**2 / 2
    )


def _loss_and_tally(left: LeftOut, block: Block) -> tuple[float, Array]:
    scores = left.scores(block)[0]
    return log_loss(block, scores), tally_scores(block, scores)
