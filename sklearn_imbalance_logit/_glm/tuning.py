"""Choose a ridge's precision by leave-one-out log loss."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from .._data.dataset import Dataset
from .._typing import Array
from .leave_one_out import left_out, left_out_loss
from .losses import LogisticLoss
from .newton import Control, Solution
from .objective import Objective
from .penalties import ridge
from .start import solve
from .units import prior_units


@dataclass(frozen=True)
class TunedFit:
    """The ridge fit whose ``precision``, in the prior's units, predicts best.

    ``loss`` is its leave-one-out log loss. Added to the intercept, ``shift`` makes the
    left-out probabilities sum to the events' weight.
    """

    precision: float
    objective: Objective
    solution: Solution
    loss: float
    shift: float


def tune(
    data: Dataset,
    control: Control,
    *,
    free: Array | None = None,
    start: Array | None = None,
    precision: float | None = None,
) -> TunedFit:
    """Fit at the best precision. ``start`` and ``precision`` are hints."""
    units = prior_units(data)
    free = data.candidates if free is None else free
    free = free[np.append(True, units > 0)[free]]
    typical = 1.0 if data.frequency else data.totals[1] / data.counts[1]
    fits: dict[int, tuple[float, TunedFit]] = {}

    def criterion(rung: int) -> float:
        nonlocal start
        if rung not in fits:
            value = typical * 2.0**rung
            penalty = ridge(data, value * units**2)
            objective = Objective(data.rows, LogisticLoss(), penalty, free)
            solution = solve(data, objective, control, start)
            start = solution.theta
            loss = left_out_loss(objective, solution, data.frequency)
            prior = (np.log(4 * 2.0**rung) / 2.5) ** 2 / 2
            fit = TunedFit(value, objective, solution, loss, 0.0)
            fits[rung] = loss / typical + prior, fit
        return fits[rung][0]

    rung = 0
    while (best := min((rung, rung + 1, rung - 1), key=criterion)) != rung:
        rung = best
    fit = fits[rung][1]
    if not fit.objective.free_intercept:
        return fit
    left = left_out(fit.objective, fit.solution, data.frequency)
    parts = data.rows.reduce(lambda block: [(left.scores(block)[0], block.weights)])
    scores, weights = map(np.concatenate, zip(*parts, strict=True))
    scores = np.clip(scores, -40, 40)
    shift = brentq(lambda s: weights @ expit(scores + s) - data.totals[1], -99, 99)
    return replace(fit, shift=shift)
