"""Choose a ridge's precision by leave-one-out log loss.

Each slope, in its column's unit, has a normal prior of precision ``lam``. The criterion
is the summed leave-one-out log loss plus ``(log(4 lam) / 2.5)**2 / 2``: a log-normal
prior on ``lam``, without which a few events would choose wildly.

The search walks downhill on the powers of 4, fits a parabola to the last three, and
rounds its vertex to a power of ``2**(1 / 4)``. So small errors in its fits do not move
the answer at all.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._typing import Array
from .leave_one_out import LeftOut, block_loss, log_loss
from .losses import LogisticLoss
from .newton import Control, Solution
from .objective import Objective
from .path import BASE, RidgePath
from .penalties import ridge
from .reduction import prefers_products
from .shift import balancing_shift, tally_scores
from .units import tame_and_plain_units

# The prior on the precision: its median, and the deviation of its logarithm.
_MEDIAN, _LOG_DEVIATION = 0.25, 2.5
_STEPS_PER_RUNG = 8
# Past this rung either way, the smaller of the prior and the data is lost in rounding.
_LAST_RUNG = 20
# A Newton decrement, in standard errors. It leaves the vertex within about a thousandth
# of a step, whatever the start and however the rows are stored.
_SEARCH_TOL = 1e-3
_SEARCH_ITERATIONS = 100
# Wild values matter if they make some unit this many times as large.
_INFLATED = 2.0
# Flattening a useless slope gains 1 in left-out loss on average (Akaike), and under 2
# nineteen times in twenty. To be counted in the units, wild values must gain more.
_MARGIN = 2.0


@dataclass(frozen=True)
class TunedFit:
    """The ridge fit whose ``precision``, for slopes in ``units``, predicts best.

    ``loss`` is its leave-one-out log loss. Added to the intercept, ``shift`` makes the
    left-out probabilities sum to the events' weight. It is 0 without an intercept.
    """

    precision: float
    units: Array
    objective: Objective
    solution: Solution
    loss: float
    shift: float


@dataclass(frozen=True)
class _Choice:
    """A path's ``best`` rung, and the fit and criterion at a ``rung`` near it."""

    path: RidgePath
    best: float
    rung: int
    solution: Solution
    criterion: float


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

    ``start`` is an earlier fit and ``precision`` its own. They save passes, but do not
    steer the search, since the criterion may have several minima. Without ``factor``
    the solution's curvature need not be a ``Factor``, which is costly on sparse data.
    """
    units, plain = tame_and_plain_units(data)
    free = data.candidates if free is None else free
    free = free[np.append(True, units > 0)[free]]
    base = Objective(data.rows, LogisticLoss(), ridge(data, 0), free)
    base = replace(base, matrix_free=not factor and prefers_products(data))
    choice = _choose(data, base, units, start)
    # A sentinel should not flatten its slope, but a slope on a tail that new rows share
    # makes confident mistakes. The rows left out tell which this is.
    if (plain > _INFLATED * units)[free[free > 0] - 1].any():
        theta = choice.path.lift(choice.solution.theta)
        other = _choose(data, base, plain, theta, choice.rung)
        if other.criterion < choice.criterion - _MARGIN:
            choice, units = other, plain

    path, best = choice.path, choice.best
    chosen = _unit_weight(data) * BASE**best
    if (
        start is not None
        and precision is not None
        and np.isclose(precision / chosen, 1)
    ):
        solution = path.fit(best, control, start)
    else:
        solution = path.moved(choice.solution, choice.rung, best, control)
    left = path.left_out(solution, best)
    loss, tally = path.at(best).rows.reduce(partial(_loss_and_tally, left))
    shift = balancing_shift(tally, data.totals[1]) if base.free_intercept else 0.0
    return TunedFit(chosen, units, *path.in_whole(solution, best), loss, shift)


def _unit_weight(data: Dataset) -> float:
    """Return what counts as one row: with sampling weights, an average event."""
    return 1.0 if data.frequency else float(data.totals[1] / data.counts[1])


def _choose(
    data: Dataset,
    base: Objective,
    units: Array,
    start: Array | None,
    rung: int | None = None,
) -> _Choice:
    """Search the precisions for one set of units, from ``rung`` if it is given."""
    weight = _unit_weight(data)
    path = RidgePath.of(data, replace(base, penalty=ridge(data, weight * units**2)))
    rung = _first_rung(path) if rung is None else rung
    control = Control(_SEARCH_TOL, _SEARCH_ITERATIONS, weight**0.5)
    fits = {rung: path.fit(rung, control, start)}
    values = {rung: _criterion(path, fits[rung], rung)}
    while abs(rung) < _LAST_RUNG:
        for other in (rung - 1, rung + 1):
            if other not in values:
                fits[other] = path.moved(fits[rung], rung, other, control)
                values[other] = _criterion(path, fits[other], other)
            if values[other] < values[rung]:
                fits, rung = {other: fits[other]}, other
                break
        else:
            below, above = (values[rung + side] - values[rung] for side in (-1, 1))
            vertex = (below - above) / (2 * (below + above)) if below != above else 0
            best = rung + round(vertex * _STEPS_PER_RUNG) / _STEPS_PER_RUNG
            return _Choice(path, best, rung, fits[rung], values[rung])
    return _Choice(path, rung, rung, fits[rung], values[rung])


def _first_rung(path: RidgePath) -> int:
    """Start where the prior gives a row's score a variance of about 1.

    In its unit, a dense column has a variance of 1/4, and a sparse value a square of 1.
    """
    used, squares = path.reduction, len(path.whole.free) / 4
    if used is not None and used.mostly_zero:
        squares = used.n_values / used.n_rows
    # An offset that is irrational in base 4 keeps whole numbers from a tie.
    return int(np.log(np.e * max(squares, 1 / 4)) / np.log(BASE))


def _criterion(path: RidgePath, solution: Solution, rung: int) -> float:
    left = path.left_out(solution, rung)
    loss = path.at(rung).rows.reduce(partial(block_loss, left))
    distance = np.log(BASE**rung / _MEDIAN) / _LOG_DEVIATION
    return loss / _unit_weight(path.data) + distance**2 / 2


def _loss_and_tally(left: LeftOut, block: Block) -> tuple[float, Array]:
    scores = left.scores(block)[0]
    return log_loss(block, scores), tally_scores(block, scores)
