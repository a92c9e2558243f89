"""Choose the added row's weight, and a shift of the log-odds, by leave-one-out."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit

from ..._data.blocks import Block
from ..._data.rows import Rows
from ..._glm.leave_one_out import LeftOut, log_loss
from ..._glm.refits.margin import settle_margin
from ..._glm.refits.whiteners import ExactWhitener
from ..._glm.shift import balancing_shift, tally_scores
from ..._linalg.matrices import dense, row_dots, with_ones
from ..._linalg.precision import HALF_PRECISION
from ..._typing import Array
from .model import Model
from .refits import Request, refit_overlapping

# In units of a typical event's weight. The first is the paper's rule, and the last is
# as good as the plug-in's.
CAUTIONS = 0.5 ** np.array([0, 1, 2, 4, 6, 8, 10])
# Rows whose score and log(1 + variance) agree to this are replaced by their mean. That
# moves a log-odds by about a 24th of its square, and makes the search cost no pass.
_CELL = 1 / 32
_CELLS_A_SIDE = 2**20
# Real refits of this many rows give the closed form's error to a few percent of it.
_PROBES = 64
_PROBE_TOL, _PROBE_ITERATIONS = 1e-5, 100
# That error is about half the square of a row's weight times its variance.
_HARMLESS_GAIN = 0.1


class Calibration(NamedTuple):
    """The weight of an added row, and what is added to the log-odds of an event."""

    weight: float
    shift: float


def calibrate(model: Model, rows: Rows, left: LeftOut, units: Array) -> Calibration:
    """Return the rule of least left-out log loss, among those true to the event rate.

    Each is credited with its caution in nats, so that a tie goes to the paper's rule.
    ``units`` are the weights that count as one row of the majority, and as one event.
    """
    unit = units[1]
    parts = rows.reduce(partial(_left_out_rows, left, unit))
    is_event, weights, leaving, *left_out = map(np.hstack, zip(*parts, strict=True))
    # A thinned majority is judged on the sample's own scale, as with ``prevalence``.
    # On the population's, one heavy row could use up all the events.
    thinning = units[0] / unit
    weights = np.where(is_event, weights, weights / thinning)
    cells, scores, variances, examples = _cells(is_event, weights, leaving, *left_out)
    log_odds = _closed_form(scores, np.outer(CAUTIONS, variances)) + np.log(thinning)
    events = cells.weights[cells.events].sum()
    shifts = [balancing_shift(tally_scores(cells, each), events) for each in log_odds]
    log_odds += np.array(shifts)[:, None]
    best = np.argmin([log_loss(cells, each) for each in log_odds] - CAUTIONS)
    weight, shift = unit * CAUTIONS[best], shifts[best]
    # Each probe stands for an equal share of the expected events.
    expected = np.cumsum(cells.weights * expit(log_odds[best]))
    probes = expected.searchsorted(expected[-1] * (np.arange(_PROBES) + 0.5) / _PROBES)
    gains = CAUTIONS[best] * variances[probes]
    if np.median(gains) > _HARMLESS_GAIN:
        curvature_ratio = _curvature_ratio(model, examples[probes], weight, leaving)
        real = _closed_form(scores[probes], gains, curvature_ratio) + np.log(thinning)
        shift = _matching(real, log_odds[best, probes])
    return Calibration(float(weight), float(shift))


def _closed_form(
    scores: Array, gains: Array, curvature_ratio: Array | float = 1.0
) -> Array:
    """Return the rule's log-odds, were the training loss quadratic."""
    as_event = settle_margin(scores, gains / curvature_ratio)[1]
    as_majority = settle_margin(-scores, gains)[1]
    return log_expit(as_event) - log_expit(as_majority)


def _left_out_rows(left: LeftOut, unit: float, block: Block) -> list[tuple[Array, ...]]:
    scores, variances = left.scores(block)
    return [
        (
            block.is_event,
            block.weights / unit,
            block.left_weights,
            scores,
            unit * variances,
        )
    ]


def _cells(
    is_event: Array, weights: Array, leaving: Array, scores: Array, variances: Array
) -> tuple[Block, Array, Array, Array]:
    """Merge like rows. Return the cells, their two means, and one row of each."""
    across = np.rint(np.clip(scores / _CELL, -_CELLS_A_SIDE, _CELLS_A_SIDE))
    down = np.rint(np.log1p(variances) / _CELL)
    keys = across * _CELLS_A_SIDE + down + is_event * 4.0 * _CELLS_A_SIDE**2
    distinct, cell = np.unique(keys, return_inverse=True)
    totals = np.bincount(cell, weights)
    means = (np.bincount(cell, weights * each) / totals for each in (scores, variances))
    # The heaviest row of highest score, which does not depend on the rows' order.
    highest, examples = np.full(len(distinct), -np.inf), np.empty(len(distinct), int)
    np.maximum.at(highest, cell, scores)
    top = np.flatnonzero(
        scores >= (highest - HALF_PRECISION * (1 + abs(highest)))[cell]
    )
    top = top[np.argsort(leaving[top], kind="stable")]
    examples[cell[top]] = top
    cells = Block(np.empty((len(distinct), 0)), is_event[examples], totals)
    return cells, next(means), next(means), examples


@np.errstate(all="ignore")
def _curvature_ratio(
    model: Model, probes: Array, weight: float, leaving: Array
) -> Array:
    """Return what divides some rows' variances to make the closed form a real refit.

    An added event raises the curvature around it, so a real refit moves less.
    """
    base = model.base
    if model.cone is not None or not isinstance(base.whitener, ExactWhitener):
        return np.ones(len(probes))
    probes, places = np.unique(probes, return_inverse=True)
    rows = with_ones(dense(base.rows.X[probes]))
    white = base.whitener.whiten(rows)
    request = Request(weight, 0.0, _PROBE_TOL, _PROBE_ITERATIONS, for_margins=True)
    margin = refit_overlapping(base, rows, request, lambda: False).margin[1]
    score, variance = rows @ base.theta, row_dots(white, white)
    # The row itself is left out, so neither its curvature nor its resistance counts.
    own = leaving[probes]
    variance /= 1 - own * expit(score) * expit(-score) * variance
    force = weight * expit(-margin) - own * (expit(margin) - expit(score))
    gain = margin - score
    curvature_ratio = variance * force / gain
    # Of a refit that hardly moves, the ratio is only rounding.
    return np.where(gain > _HARMLESS_GAIN, np.fmax(curvature_ratio, 1), 1)[places]


def _matching(real: Array, closed: Array) -> float:
    """Return what to add to some log-odds, so their probabilities match on average."""
    return brentq(
        lambda shift: np.expm1(log_expit(real + shift) - log_expit(closed)).sum(),
        (closed - real).min() - 1,
        (closed - real).max() + 1,
    )
