"""Sandwich covariances, for independent rows and for groups.

For the limit, in the papers' symbols, the bread is ``n H``, the majority's meat is
``n**2 V`` and the events' is ``n S``.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.groups import GroupSums, membership
from .._data.rows import LocalRows
from .._glm.fit import Fit
from .._glm.leverage import score_variances
from .._glm.losses import Terms
from .._linalg.matrices import dense, product_slices, row_dots, scale_rows, with_ones
from .._linalg.precision import HALF_PRECISION
from .._typing import Array
from .scores import ScoreSums, squared_residuals
from .subsample import Subsample

# HC3 has no cap. This one borrows the value with which Fay and Graubard (2001) bound
# another correction. No row's influence is then multiplied by more than 4.
_HIGHEST_LEVERAGE = 0.75
_LARGEST_GAIN = round(1 / (1 - _HIGHEST_LEVERAGE))


class Sandwich(NamedTuple):
    """The asymptotic covariance of ``theta``, and its small-sample form."""

    asymptotic: Array
    corrected: Array


@dataclass(frozen=True)
class Sandwiches:
    """``conditional`` holds the events fixed. Independent rows have no groups."""

    population: Sandwich
    conditional: Sandwich
    n_groups: int = 0


def count_variance(fit: Fit) -> float:
    """Return what the sample's event rate adds to the intercept's model variance."""
    return min((1 / fit.data.totals).sum(), 1 / fit.hessian[0, 0])


def sandwiches(fit: Fit, sums: ScoreSums, known_rate: bool) -> Sandwiches:
    """Build the covariances. With a ``known_rate``, the classes' sizes add nothing."""
    assert sums.subsample is not None
    if sums.by_group is None:
        return _of_rows(fit, sums, sums.subsample, known_rate)
    return _of_groups(fit, sums.by_group, sums.subsample, known_rate)


def _around(fit: Fit, *meats: Array) -> Array:
    """Put each meat in the bread. A ridge is part of both."""
    inverse, penalty = fit.factor.inverse(), fit.objective.penalty
    covariances = inverse @ (np.array(meats) + penalty.information) @ inverse
    return (covariances + covariances.transpose(0, 2, 1)) / 2


def _with_count(covariance: Array, cross: Array, variance: float) -> Array:
    """Add to the intercept a quantity whose covariance with ``theta`` is ``cross``."""
    covariance[0] += cross
    covariance[:, 0] += cross
    covariance[0, 0] += variance
    return covariance


def _of_rows(
    fit: Fit, sums: ScoreSums, subsample: Subsample, known_rate: bool
) -> Sandwiches:
    majority, events = sums.centered(0), _event_meat(fit, sums)
    gains = _leverage_gains(fit, subsample)
    population, corrected, conditional, conditional_corrected = _around(
        fit,
        majority + events,
        (sums.products + gains).sum(axis=0),
        majority,
        majority + gains[0],
    )
    # The log of the sample's odds is a sum over the rows, of these times their weights.
    shares = np.array([-1, 1]) / sums.weights
    variance, inverse = sums.squared_weights @ shares**2, fit.factor.inverse()
    if known_rate:
        _with_count(corrected, inverse @ (shares @ sums.weighted), variance)
    else:
        means = sums.totals * (sums.squared_weights / sums.weights)[:, None]
        _with_count(population, -inverse @ (shares @ (sums.weighted - means)), variance)
    return Sandwiches(
        Sandwich(population, corrected),
        Sandwich(conditional, conditional_corrected),
    )


def _event_meat(fit: Fit, sums: ScoreSums) -> Array:
    """Use the events' own spread or, if there is but one, the model's."""
    n_events, hessian = sums.weights[1], fit.hessian
    if n_events > 1 + HALF_PRECISION:
        return sums.centered(1) * (n_events / (n_events - 1))
    return hessian - np.outer(hessian[0], hessian[0] / hessian[0, 0])


def _terms(fit: Fit, block: Block) -> Terms:
    assert fit.solution is not None
    return fit.objective.loss.terms(block, block.scores(fit.solution.theta))


def _leverage_gains(fit: Fit, subsample: Subsample) -> Array:
    """Return what each class's meat gains from HC3's factor ``1 / (1 - leverage)``."""
    block = subsample.block
    if not subsample.is_whole:
        # Any other row has a leverage under about a hundredth, and little influence.
        block = block.take(subsample.expansion == 1)
    return LocalRows.of(block, fit.data.rows.threads).reduce(partial(_gains, fit))


def _gains(fit: Fit, block: Block) -> Array:
    terms, frequency = _terms(fit, block), fit.data.frequency
    leverage = terms.curvature * score_variances(block, fit.factor.whitener)
    if frequency and block.weight is not None:
        leverage /= block.weight
    gain = (1 - np.minimum(leverage, _HIGHEST_LEVERAGE)) ** -2 - 1
    residuals = fit.objective.loss.residuals(block, terms)
    gain *= squared_residuals(block, residuals, frequency)
    of_events = block.take(block.events).gram(gain[block.events])
    gain[block.events] = 0
    return np.array([block.gram(gain), of_events])


def _of_groups(
    fit: Fit,
    by_group: tuple[GroupSums, GroupSums],
    subsample: Subsample,
    known_rate: bool,
) -> Sandwiches:
    (groups, majority), (with_events, events) = (each.table() for each in by_group)
    place = np.searchsorted(groups, with_events)
    weights, scores = majority[:, 0], majority[:, 1:]
    present = weights > 0
    present[place] |= events[:, 0] > 0
    n_groups, totals = int(present.sum()), fit.data.totals
    mean = scores.sum(axis=0) / totals[0]
    scores -= weights[:, None] * mean
    conditional = _jackknife(fit, groups, scores, subsample, n_groups)
    # Undo that centring. A known rate takes each group's part in the odds away.
    shares = np.array([-1, 1]) / totals * known_rate
    intercept = fit.hessian[0]
    scores += weights[:, None] * (mean + shares[0] * intercept)
    scores[place] += events[:, 1:] + events[:, :1] * shares[1] * intercept
    population = _jackknife(fit, groups, scores, subsample, n_groups)
    return Sandwiches(population, conditional, n_groups)


def _jackknife(
    fit: Fit, groups: Array, scores: Array, subsample: Subsample, n_groups: int
) -> Sandwich:
    """Return the cluster sandwich, and Mancl and DeRouen's (2001) form of it.

    Without a group, the fit moves by ``inv(H - H_group) @ score``. That is summed as a
    series in the group's leverage, which stops where a row's leverage is capped.
    """
    block, inverse = subsample.block, fit.factor.inverse()
    assert block.groups is not None
    sampled, members = membership(block.groups)
    curvature = _terms(fit, block).curvature * subsample.expansion
    rows, places = with_ones(block.X), np.searchsorted(sampled, block.groups)
    parts = product_slices(len(block), len(inverse))
    first = moved = scores[np.searchsorted(groups, sampled)] @ inverse
    for _ in range(_LARGEST_GAIN - 1):
        changes = np.concatenate([row_dots(rows[p], moved[places[p]]) for p in parts])
        moved = first + dense(members @ scale_rows(rows, curvature * changes)) @ inverse
    plain = _around(fit, scores.T @ scores)[0]
    gain = moved.T @ moved - first.T @ first
    return Sandwich(plain * n_groups / max(n_groups - 1, 1), plain + gain)
