"""The limit, and whether the majority is large enough for it to be the fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.basis import Basis
from .._data.blocks import Block
from .._data.dataset import Dataset
from .._data.rows import add
from .._glm.fit import Fit, finite_fit, unpenalized_fit
from .._glm.losses import LimitLoss, LogisticLoss, Loss
from .._glm.newton import Control, minimize
from .._glm.separation import find_separation
from .._inference.profiles.diverging import diverging_terms
from .._inference.scores import ScoreSums, score_task, squared_residuals, sum_scores
from .._linalg.factor import MAX_MATRIX_WIDTH, Cholesky
from .._linalg.matrices import row_dots
from .._linalg.rank import independent, null_components, null_vectors, without
from .._typing import Array
from .tilt import Tilt, highest, tail_length

# The majority's share of a slope's variance, and the ordinary fit's distance in
# standard errors, up to which the majority is as good as infinite. At the first, a
# standard error grows by 12%. At the second, a 95% interval covers 92% of the time.
LARGEST_VARIANCE_RATIO = 0.25
LARGEST_DISTANCE = 0.5
# Rows whose odds are under this add no more than it to the ratio, whatever they hold.
_SMALL_ODDS = LARGEST_VARIANCE_RATIO / 4


@dataclass(frozen=True)
class Limit:
    """A fit of the limit, with the figures by which it is judged.

    Attributes
    ----------
    variance_ratio : the most, over the finite slopes, of Goldman and Zhang's variance
        over that which the events alone leave, and at least the tilt's mean odds.
        Without ``sums`` it is an upper bound.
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
    if _is_off_span(basis, loss):
        return None
    separation = find_separation(basis.data, loss, basis.kept, control, start)
    if separation.fit is None:
        return None
    return unpenalized_fit(basis, loss, separation, control)


def _is_off_span(basis: Basis, loss: LimitLoss) -> bool:
    """Say whether the majority rows are too few even to span the events' mean."""
    if (
        basis.data.counts[0] >= len(basis.kept)
        or len(basis.data.held) > MAX_MATRIX_WIDTH
    ):
        return False
    gram = basis.data.grams[0]
    kept = independent(gram, basis.kept)
    null = null_vectors(gram, kept, without(basis.kept, kept))
    return bool(null_components(loss.pooled_events()[None], null).any())


def judge_limit(fit: Fit, for_intervals: bool) -> Limit:
    """Make the passes that compare a fit of the limit with the ordinary one."""
    assert fit.solution is not None
    data, objective = fit.data, fit.objective
    # A bound saves a Gram matrix of all the rows, unless it leaves the matter open.
    bounded = objective.wide or (objective.has_costly_hessian and not for_intervals)
    also = (
        partial(_large_odds, objective.loss, objective.wide, data.frequency)
        if bounded
        else score_task(fit, for_intervals)
    )
    length = tail_length(data.counts[0])
    task = partial(_ordinary_sums, fit.solution.theta, length, also)
    tail, (loss, gradient, reduced) = data.rows.reduce(task, partial(_merge, length))
    sums = None if bounded else ScoreSums.of(reduced, data.totals)
    tilt = Tilt.of(data, reduced[0] if sums is None else sums.products[0, 0, 0], tail)
    if objective.wide:
        return Limit(fit, None, np.inf, np.inf, -loss, tilt)
    diverging = diverging_terms(data.rows.coordinates, fit.directions)
    influence = _influence(data, fit.factor, ~diverging[1:])
    meat = _SMALL_ODDS * fit.hessian + reduced[1] if sums is None else sums.products[0]
    # The tilt's mean odds are that ratio for a typical slope. One far row can hide the
    # majority's part in every slope, but not in these.
    mean_odds = data.totals[1] / tilt.effective_size
    ratio = max(_variance_ratio(influence, meat), mean_odds)
    if sums is None and ratio > LARGEST_VARIANCE_RATIO:
        sums = sum_scores(fit, for_intervals)
        ratio = max(_variance_ratio(influence, sums.products[0]), mean_odds)
    decided = ratio > LARGEST_VARIANCE_RATIO or _moves_events(fit)
    distance = np.inf if decided else _distance(fit, influence, gradient, ratio)
    return Limit(fit, sums, ratio, distance, -loss, tilt)


def limit_near(ordinary: Fit, control: Control) -> Fit | None:
    """Go on from a penalised ordinary fit to the limit, if that seems to be close."""
    data = ordinary.data
    # The limit's variance ratios are averages of the majority's odds, under the tilt.
    first, second = data.rows.reduce(partial(_odds_sums, ordinary.theta))
    if not second <= LARGEST_VARIANCE_RATIO * first:
        return None
    objective = replace(ordinary.objective, loss=LimitLoss(data.event_sum))
    point = objective.evaluate(ordinary.theta, True)
    if not isinstance(point.curvature, Cholesky):
        return None
    # Between fits that are close, a Newton step either way is about as long.
    step = _influence(data, point.curvature) @ point.gradient
    if np.abs(step).max(initial=0) > 2 * LARGEST_DISTANCE:
        return None
    return finite_fit(data, objective, minimize(objective, point, control))


def _influence(
    data: Dataset, factor: Cholesky, chosen: Array | slice = slice(None)
) -> Array:
    """Return the rows that map a gradient to some slopes' steps, in standard errors."""
    unmixed = data.rows.coordinates.unmixed
    influence = unmixed(factor.inverse())
    errors = np.sqrt(unmixed(influence.T).diagonal())[1:][chosen]
    return influence[1:][chosen][errors > 0] / errors[errors > 0, None]


def _variance_ratio(influence: Array, meat: Array) -> float:
    """The meat needs no centring, since that changes the intercept's variance alone."""
    return float(row_dots(influence @ meat, influence).max(initial=0))


def _distance(fit: Fit, influence: Array, gradient: Array, ratio: float) -> float:
    """Return the most that the ordinary fit's Newton step moves any of the slopes."""
    assert fit.solution is not None
    theta = fit.solution.theta
    gradient = gradient + fit.objective.penalty.terms(theta, None)[1]
    distance = np.abs(influence @ gradient).max(initial=0)
    # The ordinary Hessian falls short of the limit's by about twice the variance ratio,
    # and four times that is a safe margin.
    if distance * (1 + 8 * ratio) > LARGEST_DISTANCE:
        ordinary = replace(fit.objective, loss=LogisticLoss()).evaluate(theta, True)
        assert ordinary.curvature is not None
        step = ordinary.curvature.solve(gradient)
        limit_hessian = fit.hessian + fit.objective.penalty.information
        distance = np.abs(influence @ (limit_hessian @ step)).max()
    return float(distance)


def _moves_events(fit: Fit) -> bool:
    """Say whether the events' mean is on the hull's edge, while some events are not."""
    return fit.held is not None and fit.held.rows.reduce(lambda b: len(b.events)) > 0


def _ordinary_sums(
    theta: Array, length: int, also: Callable[[Block, Array], tuple], block: Block
) -> tuple:
    """Return the top scores, the ordinary loss and gradient, and ``also``'s sums."""
    scores = block.scores(theta)
    tail = scores.copy()
    tail[block.events] = tail[block.absent] = -np.inf
    scores[block.absent] = 0
    value, slope, _ = LogisticLoss().terms(block, scores.copy())
    return highest(tail, length), (value, block.moments(slope), also(block, scores))


def _large_odds(
    loss: Loss, wide: bool, frequency: bool, block: Block, scores: Array
) -> tuple:
    """Return the squared odds, and the meat's excess over a share of the Hessian."""
    odds = loss.terms(block, scores).slope
    squares = squared_residuals(block, odds, frequency)
    if wide:
        return squares.sum(), 0.0
    excess = squares - _SMALL_ODDS * odds
    large = np.flatnonzero(excess > 0)
    return squares.sum(), Block(block.X[large]).gram(excess[large])


def _odds_sums(theta: Array, block: Block) -> tuple:
    odds = np.exp(block.scores(theta))
    odds[block.events] = odds[block.absent] = 0
    weighted = block.weigh(odds.copy())
    return weighted.sum(), weighted.dot(odds)


def _merge(length: int, left: tuple, right: tuple) -> tuple:
    return highest(np.concatenate([left[0], right[0]]), length), add(left[1], right[1])
