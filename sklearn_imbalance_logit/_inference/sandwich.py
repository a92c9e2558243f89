"""Sandwich covariances, for independent rows and for groups.

For the limit, in the papers' symbols, the bread is ``n H``, the majority's meat is
``n**2 V`` and the events' is ``n S``.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.groups import GroupSums
from .._data.rows import LocalRows
from .._glm.fit import Fit
from .._glm.losses import Terms
from .._linalg.factor import Cholesky
from .._linalg.matrices import scale_rows, with_ones
from .._linalg.precision import HALF_PRECISION, TINY
from .._typing import Array
from .group_leverage import GroupHessians, GroupLeverages
from .scores import ScoreSums, squared_residuals
from .subsample import Subsample

# HC3 has no cap. This one borrows the value with which Fay and Graubard (2001) bound
# another correction. No row's influence is then multiplied by more than 4.
_HIGHEST_LEVERAGE = 0.75


class Sandwich(NamedTuple):
    """The asymptotic covariance of ``theta``, and its small-sample form."""

    asymptotic: Array
    corrected: Array


@dataclass(frozen=True)
class Sandwiches:
    """``conditional`` holds the events fixed. Independent rows have no groups.

    ``df`` is the most degrees of freedom that any variance has.
    """

    population: Sandwich
    conditional: Sandwich
    n_groups: int = 0
    leverages: GroupLeverages | None = None
    df: float = np.inf


def count_variance(fit: Fit) -> float:
    """Return what the sample's event rate adds to the intercept's model variance."""
    return min((1 / fit.data.totals).sum(), 1 / fit.hessian[0, 0])


def sandwiches(fit: Fit, sums: ScoreSums, known_rate: bool) -> Sandwiches:
    """Build the covariances. With a ``known_rate``, the classes' sizes add nothing."""
    assert sums.subsample is not None
    if sums.by_group is None:
        built = _of_rows(fit, sums, sums.subsample, known_rate)
    else:
        built = _of_groups(fit, sums.by_group, sums.subsample, known_rate)
    if fit.data.frequency:
        return built
    return replace(built, df=min(built.df, _sampling_degrees(fit, sums.subsample)))


def _sampling_degrees(fit: Fit, subsample: Subsample) -> float:
    """Return Satterthwaite's degrees for a sum of the rows' squared residuals.

    That is about the number of the heaviest events, on which the sandwich rests.
    """
    block = subsample.block
    squares = fit.objective.loss.residuals(block, _terms(fit, block)) ** 2
    first, second = np.array([squares, squares**2]) @ subsample.expansion
    return float(max(first**2 / second - 1, 1))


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
    if fit.is_firth and fit.data.frequency:
        # Firth's penalised profile stands as it is (Heinze and Schemper, 2002).
        corrected = inverse.copy()
        corrected[0, 0] -= known_rate * count_variance(fit)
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
    leverage = terms.curvature * block.variances(fit.factor.whitener)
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
    place, totals = np.searchsorted(groups, with_events), fit.data.totals
    weights, scores = np.zeros((2, len(groups))), majority[:, 1:]
    weights[0], weights[1, place] = majority[:, 0], events[:, 0]
    n_groups = int(np.count_nonzero(weights.sum(axis=0)))
    assert subsample.block.groups is not None
    sampled, places = np.unique(subsample.block.groups, return_inverse=True)
    hessians = _group_hessians(fit, subsample, places)
    jackknife = partial(
        _jackknife, fit, hessians, groups.searchsorted(sampled), n_groups
    )
    conditional = jackknife(
        scores - np.outer(weights[0], scores.sum(axis=0) / totals[0])
    )
    scores[place] += events[:, 1:]
    own = _own_covariance(
        fit, subsample, hessians, scores[groups.searchsorted(sampled), 0]
    )
    odds = None
    if known_rate:
        # That takes each group's part in the sample's odds away from the intercept.
        share = np.minimum(weights.sum(axis=0) / totals.sum(), 1 - HALF_PRECISION)
        part = np.array([-1, 1]) / totals @ weights
        odds = np.column_stack([part, part / (1 - share)])
    population = Sandwich(*(each + own for each in jackknife(scores, odds)))
    leverages = GroupLeverages.of(hessians, n_groups)
    return Sandwiches(population, conditional, n_groups, leverages, n_groups - 1)


def _group_hessians(fit: Fit, subsample: Subsample, places: Array) -> GroupHessians:
    """Whiten a sample by its own Hessian, so that no leverage exceeds 1."""
    block, whitener = subsample.block, fit.factor.whitener
    curvature = _terms(fit, block).curvature * subsample.expansion
    if not subsample.is_whole:
        hessian = block.gram(curvature) + fit.objective.penalty.information
        whitener = Cholesky(hessian, fit.objective.free).whitener
    rows = scale_rows(with_ones(block.X), np.sqrt(curvature))
    return GroupHessians.of(rows, whitener, places)


def _jackknife(
    fit: Fit,
    hessians: GroupHessians,
    sampled: Array,
    n_groups: int,
    scores: Array,
    odds: Array | None = None,
) -> Sandwich:
    """Return the cluster sandwich, and Mancl and DeRouen's (2001) form of it.

    ``odds`` is what each group adds to the intercept's move, in each of the two.
    """
    inverse, whitener = fit.factor.inverse(), hessians.whitener
    moves, of_ridge = scores @ inverse, _around(fit, 0 * inverse)[0]

    def covariance(form: int) -> Array:
        total = moves.T @ moves + of_ridge
        if odds is None:
            return total
        return _with_count(total, odds[:, form] @ moves, np.square(odds[:, form]).sum())

    plain, white = covariance(0), scores[sampled] @ whitener
    moves[sampled] += (hessians.steps(white) - white) @ whitener.T
    return Sandwich(plain * n_groups / max(n_groups - 1, 1), covariance(1))


def _own_covariance(
    fit: Fit, subsample: Subsample, hessians: GroupHessians, residuals: Array
) -> Array | float:
    """Return the covariance in the directions that single groups decide.

    There the rows count as independent, but for an intercept of the group's own. Its
    variance is estimated by moments from the other groups' summed ``residuals``, as in
    Ferman and Pinto (2019).
    """
    owners = [each for each in hessians.spectra if each.is_own.any()]
    if not owners:
        return 0.0
    block, whitener = subsample.block, hessians.whitener
    terms = _terms(fit, block)
    squares = subsample.expansion * squared_residuals(
        block, fit.objective.loss.residuals(block, terms), fit.data.frequency
    )
    curvature = terms.curvature * subsample.expansion
    others = np.delete(np.arange(len(residuals)), [each.group for each in owners])
    excess = (residuals**2 - hessians.members @ squares)[others].sum()
    sizes = np.square(hessians.members @ curvature)[others].sum()
    between = max(excess, 0) / (sizes + TINY) * len(others) / max(len(others) - 1, 1)
    own = np.vstack([each.vectors[each.is_own] for each in owners])
    group = np.concatenate([np.full(each.is_own.sum(), each.group) for each in owners])
    directions = whitener @ own.T
    # Only a direction's own group has scores along it.
    shifts = block.moments(curvature) @ directions
    meat = directions.T @ block.gram(squares) @ directions
    meat += between * np.outer(shifts, shifts) * (group[:, None] == group)
    return directions @ meat @ directions.T
