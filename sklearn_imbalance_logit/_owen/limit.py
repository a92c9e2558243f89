"""The limit, and whether the majority is large enough for it to be the fit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.basis import Basis
from .._data.blocks import Block
from .._data.rows import add
from .._glm.fit import Fit, unpenalized_fit
from .._glm.losses import LimitLoss, LogisticLoss, Loss
from .._glm.newton import Control
from .._glm.separation import find_separation
from .._inference.divergence import diverging_terms
from .._inference.scores import ScoreSums, squared_residuals, sum_scores
from .._linalg.matrices import row_dots
from .._typing import Array
from .tilt import Tilt, highest, tail_length

# The majority's share of a slope's variance, and the ordinary fit's distance in
# standard errors, up to which the majority is as good as infinite.
LARGEST_VARIANCE_RATIO = 0.25
LARGEST_DISTANCE = 0.5


@dataclass(frozen=True)
class Limit:
    """A fit of the limit, with the figures by which it is judged.

    Attributes
    ----------
    variance_ratio : the most, over the finite slopes, of Theorem 1's variance over
        that which the events alone leave.
    distance : the most by which one Newton step of the ordinary fit moves such a
        slope, in standard errors. Infinite if the ratio has already decided.
    log_likelihood : the ordinary one, of the rows that overlap.
    """

    fit: Fit
    sums: ScoreSums | None
    variance_ratio: float
    distance: float
    log_likelihood: float
    tilt: Tilt

    @property
    def is_flat(self) -> bool:
        """Whether the majority is constant along a direction in which events vary."""
        assert self.fit.solution is not None
        curvature = self.fit.solution.point.curvature
        return curvature is None or curvature.singular

    @property
    def exists(self) -> bool:
        return self.fit.converged and not (self.fit.directions.shape[1] or self.is_flat)

    @property
    def is_close(self) -> bool:
        near = (
            self.variance_ratio <= LARGEST_VARIANCE_RATIO
            and self.distance <= LARGEST_DISTANCE
        )
        return near and self.fit.converged and not self.is_flat


def find_limit(
    basis: Basis, control: Control, start: Array | None = None
) -> Fit | None:
    """Fit the unpenalised limit, unless the events' mean is outside the hull."""
    loss = LimitLoss(basis.data.event_sum)
    separation = find_separation(basis.data, loss, basis.kept, control, start)
    if separation.fit is None:
        return None
    return unpenalized_fit(basis, loss, separation, control)


def judge_limit(fit: Fit, for_intervals: bool) -> Limit:
    """Make the passes that compare a fit of the limit with the ordinary one."""
    assert fit.solution is not None
    data, theta = fit.data, fit.solution.theta
    length = tail_length(data.counts[0])
    task = partial(_ordinary_sums, theta, length)
    tail, (loss, gradient) = data.rows.reduce(task, partial(_merge, length))
    if fit.objective.wide:
        squares = data.rows.reduce(
            partial(_squared_odds, fit.objective.loss, theta, data.frequency)
        )
        return Limit(fit, None, np.inf, np.inf, -loss, Tilt.of(data, squares, tail))
    sums = sum_scores(fit, for_intervals)
    tilt = Tilt.of(data, sums.products[0, 0, 0], tail)
    return Limit(fit, sums, *_discrepancies(fit, sums, gradient), -loss, tilt)


def _discrepancies(fit: Fit, sums: ScoreSums, gradient: Array) -> tuple[float, float]:
    """Return the variance ratio and the distance, given the ordinary gradient."""
    assert fit.solution is not None
    data, theta, factor = fit.data, fit.solution.theta, fit.factor
    terms = data.rows.coordinates.unmixed(np.eye(len(theta)))[1:]
    terms = terms[~diverging_terms(data.rows.coordinates, fit.directions)[1:]]
    influence = terms @ factor.inverse()
    variances = row_dots(influence, terms)
    varies = variances > 0
    ratios = (
        row_dots(influence @ sums.centered(0), influence)[varies] / variances[varies]
    )
    ratio = float(ratios.max(initial=0))
    if ratio > LARGEST_VARIANCE_RATIO or _moves_events(fit):
        return ratio, np.inf
    terms = terms[varies] / np.sqrt(variances[varies, None])
    gradient = gradient + fit.objective.penalty.terms(theta, None)[1]
    distance = np.abs(terms @ factor.solve(gradient)).max(initial=0)
    # At such small odds the ordinary Hessian is over half the limit's, or so.
    if distance > LARGEST_DISTANCE / 3:
        ordinary = replace(fit.objective, loss=LogisticLoss()).evaluate(theta, True)
        assert ordinary.curvature is not None
        distance = np.abs(terms @ ordinary.curvature.solve(gradient)).max()
    return ratio, float(distance)


def _moves_events(fit: Fit) -> bool:
    """Say whether the events' mean is on the hull's edge, while some events are not."""
    return fit.held is not None and fit.held.rows.reduce(lambda b: len(b.events)) > 0


def _ordinary_sums(theta: Array, length: int, block: Block) -> tuple:
    scores = block.scores(theta)
    tail = scores.copy()
    tail[block.events] = tail[block.absent] = -np.inf
    scores[block.absent] = 0
    value, slope, _ = LogisticLoss().terms(block, scores)
    return highest(tail, length), (value, block.moments(slope))


def _squared_odds(loss: Loss, theta: Array, frequency: bool, block: Block) -> float:
    odds = loss.terms(block, block.scores(theta)).slope
    return squared_residuals(block, odds, frequency).sum()


def _merge(length: int, left: tuple, right: tuple) -> tuple:
    return highest(np.concatenate([left[0], right[0]]), length), add(left[1], right[1])
