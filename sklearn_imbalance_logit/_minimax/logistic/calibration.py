"""Choose the added row's weight, and a shift of the log-odds, by leave-one-out."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from ..._data.blocks import Block
from ..._data.rows import Rows
from ..._glm.leave_one_out import LeftOut, log_loss
from ..._glm.refits.margin import settle_margin
from ..._glm.shift import balancing_shift, tally_scores
from ..._typing import Array

# In units of a typical event's weight. The first is the paper's rule, and the last is
# as good as the plug-in's.
CAUTIONS = 0.5 ** np.array([0, 1, 2, 4, 6, 8, 10])
# Rows whose score and log(1 + variance) agree to this are replaced by their mean. That
# moves a log-odds by about a 24th of its square, and makes the search cost no pass.
_CELL = 1 / 32
_CELLS_A_SIDE = 2**20


class Calibration(NamedTuple):
    """The weight of an added row, and what is added to the log-odds of an event."""

    weight: float
    shift: float


def calibrate(rows: Rows, left: LeftOut, typical_weight: float) -> Calibration:
    """Return the rule of least left-out log loss, among those true to the event rate.

    Each is credited with its caution in nats, so that a tie goes to the paper's rule.
    """
    parts = rows.reduce(partial(_cell_sums, left, typical_weight))
    keys, sums = _merged(*map(np.hstack, zip(*parts, strict=True)))
    cells = Block(np.empty((len(keys), 0)), keys % 2 == 1, sums[0] / typical_weight)
    scores, variances = sums[1:] / sums[0]
    gains = np.outer(CAUTIONS, variances)
    as_event, as_majority = (settle_margin(s, gains)[1] for s in (scores, -scores))
    log_odds = log_expit(as_event) - log_expit(as_majority)
    events = cells.weights[cells.events].sum()
    shifts = np.array(
        [balancing_shift(tally_scores(cells, each), events) for each in log_odds]
    )
    losses = [log_loss(cells, each) for each in log_odds + shifts[:, None]]
    best = np.argmin(losses - CAUTIONS)
    return Calibration(float(typical_weight * CAUTIONS[best]), float(shifts[best]))


def _cell_sums(left: LeftOut, unit: float, block: Block) -> list[tuple[Array, Array]]:
    scores, variances = left.scores(block)
    variances = unit * variances
    across = np.rint(np.clip(scores / _CELL, -_CELLS_A_SIDE, _CELLS_A_SIDE))
    down = np.rint(np.log1p(variances) / _CELL)
    keys = 2 * (across * _CELLS_A_SIDE + down) + block.is_event
    sums = block.weights * np.stack([np.ones(len(block)), scores, variances])
    present = block.weights > 0
    return [_merged(keys[present], sums[:, present])]


def _merged(keys: Array, sums: Array) -> tuple[Array, Array]:
    distinct, cell = np.unique(keys, return_inverse=True)
    return distinct, np.stack([np.bincount(cell, each) for each in sums])
