"""Sandwich covariances, summed class by class in one pass.

For the limit, in the papers' symbols, the bread is ``n H``, the majority's meat is
``n**2 V`` and the events' is ``n S1``.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._data.rows import add
from .._glm.losses import LimitLoss, Loss
from .._glm.newton import Solution
from .._glm.objective import Objective
from .._linalg.factor import Factor, unit_scale
from .._linalg.matrices import row_dots, squared
from .._typing import Array
from .tilt import Tilt, highest, looks_heavy_tailed, tail_length

# Past this many multiplications, leverage is computed only for rows whose leverage
# on uncorrelated columns would be noticeable.
_ALL_LEVERAGES_WORK = 1e6
_NOTICEABLE_LEVERAGE = np.exp(-5)
_HIGHEST_LEVERAGE = 0.999
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Sandwich:
    """The pieces of every covariance, in the coordinates of ``theta``.

    Attributes
    ----------
    hessian : the bread without the penalty.
    majority, events : each class's centred meat.
    majority_leverage, events_leverage : what each gains when every row's influence is
        divided by one minus its leverage.
    third_moment, fourth_moment : the majority's sums of ``size`` times the gradient,
        and of ``size**2``, where ``size`` is a row's squared whitened influence.
    count_score : the gradient's covariance with the log of the sample's odds. It is
        zero unless sampling weights vary with the features.
    """

    hessian: Array
    inverse_bread: Array
    majority: Array
    events: Array
    majority_leverage: Array
    events_leverage: Array
    third_moment: Array
    fourth_moment: float
    count_score: Array


class _Meat(NamedTuple):
    """A class's sums: ``score`` is a row's gradient; ``copies`` counts the row."""

    products: Array
    score: Array
    counted_score: Array
    copies: float
    leverage_products: Array
    third_moment: Array
    fourth_moment: float


@dataclass(frozen=True)
class _Leverage:
    whitener: Array
    center: Array
    precision: Array | None
    hessian: Array

    def of(self, block: Block, curvature: Array) -> tuple[Array, Array]:
        """Return the rows whose leverage matters, and that leverage."""
        rough = curvature
        if self.precision is not None:
            pull = self.center * self.precision
            distance = squared(block.X) @ self.precision - block.X @ (2 * pull)
            rough = curvature * (distance + self.center @ pull) > _NOTICEABLE_LEVERAGE
        index = np.flatnonzero(rough)
        leverage = curvature[index]
        for start in range(0, len(index), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            white = block.X[index[part]] @ self.whitener[1:] + self.whitener[0]
            leverage[part] *= row_dots(white, white)
        return index, np.minimum(leverage, _HIGHEST_LEVERAGE)


def build_sandwich(
    data: Dataset, objective: Objective, solution: Solution, frequency: bool
) -> tuple[Tilt, Sandwich | None]:
    """Describe the tilt and, unless the data are too wide, build the sandwich."""
    leverage = _prepare_leverage(data, objective, solution, frequency)
    length = tail_length(data.counts[0])
    sums = partial(
        _block_sums, objective.loss, solution.theta, frequency, leverage, length
    )
    tail, (mass, squares, meats) = data.rows.reduce(sums, partial(_merge, length))
    tilt = Tilt(float(mass**2 / squares), looks_heavy_tailed(tail))
    if leverage is None:
        return tilt, None
    majority, events = (_Meat(*meat) for meat in meats)
    return tilt, Sandwich(
        leverage.hessian,
        leverage.whitener @ leverage.whitener.T,
        _centered(majority, data.totals[0]),
        _centered(events, data.totals[1]),
        majority.leverage_products,
        events.leverage_products,
        majority.third_moment,
        majority.fourth_moment,
        _with_count(events, data.totals[1]) - _with_count(majority, data.totals[0]),
    )


def _prepare_leverage(
    data: Dataset, objective: Objective, solution: Solution, frequency: bool
) -> _Leverage | None:
    factor, hessian = solution.point.curvature, solution.point.hessian
    if not isinstance(factor, Factor) or hessian is None:
        return None
    center = hessian[0] / hessian[0, 0]
    precision = None
    n_rows = (data.totals if frequency else data.counts).sum()
    if n_rows * len(factor.free) ** 2 > _ALL_LEVERAGES_WORK:
        variance = (
            hessian.diagonal() - center * hessian[0] + objective.penalty.precision
        )
        precision = np.zeros(len(center))
        precision[factor.free] = unit_scale(variance[factor.free]) ** 2
        precision = precision[1:]
    return _Leverage(factor.whitener, center[1:], precision, hessian)


def _block_sums(
    loss: Loss,
    theta: Array,
    frequency: bool,
    leverage: _Leverage | None,
    tail_rows: int,
    block: Block,
) -> tuple[Array, tuple]:
    scores = block.scores(theta)
    tail = scores.copy()
    tail[block.events] = tail[block.absent] = -np.inf
    tail = highest(tail, tail_rows)
    _, slope, curvature = loss.terms(block, scores)
    copies = None
    if frequency and block.weight is not None:
        copies = np.where(block.weight > 0, block.weight, 1)
        curvature = curvature / copies
    events = block.take(block.events)
    event_slope = (
        -events.weights if isinstance(loss, LimitLoss) else slope[block.events]
    )
    event_curvature = curvature[block.events]
    slope[block.events] = curvature[block.events] = 0
    squares = slope @ (slope if copies is None else slope / copies)
    meats: tuple = ()
    if leverage is not None:
        weight = block.weights * ~block.is_event
        meats = (
            _meat(block, weight, slope, curvature, frequency, leverage),
            _meat(
                events,
                events.weights,
                event_slope,
                event_curvature,
                frequency,
                leverage,
            ),
        )
    return tail, (slope.sum(), squares, meats)


def _meat(
    block: Block,
    weight: Array,
    slope: Array,
    curvature: Array,
    frequency: bool,
    leverage: _Leverage,
) -> tuple:
    """Sum one class. A frequency weight counts once, and a sampling weight twice."""
    score = block.moments(slope)
    if block.weight is None:
        factor, counted_score, count = slope**2, score, weight.sum()
    elif frequency:
        factor = slope**2 / np.where(weight > 0, weight, 1)
        counted_score, count = score, weight.sum()
    else:
        factor = slope**2
        counted_score, count = block.moments(slope * weight), weight @ weight
    sums = block.gram(factor), score, counted_score, count
    if not curvature.any():
        return *sums, 0.0, 0.0, 0.0
    index, levers = leverage.of(block, curvature)
    rows, factor, gain = block.take(index), factor[index], 1 / (1 - levers)
    distance = np.maximum(levers / curvature[index] - 1 / leverage.hessian[0, 0], 0)
    size = factor * gain**2 * distance
    copies = rows.weights if frequency else 1
    return (
        *sums,
        rows.gram(factor * (gain**2 - 1)),
        rows.moments(slope[index] / copies * gain * size),
        size @ (size / copies),
    )


def _merge(length: int, left: tuple, right: tuple) -> tuple:
    return highest(np.concatenate([left[0], right[0]]), length), add(left[1], right[1])


def _with_count(meat: _Meat, total_weight: float) -> Array:
    return (meat.counted_score - meat.copies * meat.score / total_weight) / total_weight


def _centered(meat: _Meat, total_weight: float) -> Array:
    mean = meat.score / total_weight
    cross = np.outer(meat.counted_score - meat.copies * mean / 2, mean)
    return meat.products - cross - cross.T
