"""From a fit and its rows to an ``Inference``."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import qr

from .._data.basis import Basis
from .._data.coordinates import Coordinates
from .._glm.fit import Fit
from .._linalg.precision import HALF_PRECISION, TINY
from .._linalg.rank import null_components
from .._typing import Array
from .counts import indicator_counts
from .estimates import Boundary
from .inference import Inference, References, against_references
from .profiles.diverging import bound_terms, diverging_terms, lone_terms
from .profiles.finite import profile_terms
from .profiles.nodes import TermNodes
from .profiles.separated import Separated, find_separated
from .profiles.table import Profiles
from .profiles.trials import as_trials, design_effects
from .sandwich import Sandwich, Sandwiches, count_variance, sandwiches
from .scores import ScoreSums

# Profiles are traced as far as this confidence level, and bounded beyond it.
_HIGHEST_LEVEL = 0.999
# No profile is traced further than this, however much the sandwich widens it.
_HIGHEST_ROOT = 40.0
# A fit's own pivot gives way only to a term that measures this many times as well.
_PREFERENCE = 1e3


@dataclass(frozen=True)
class Request:
    """What to make intervals of. All is for the rare class, until ``sign`` turns it.

    Attributes
    ----------
    fit, sums : the likelihood's fit and, unless every row is separated, its scores.
    limit : the same for β*, if that exists and is another fit.
    shift : what is added to the likelihood's intercept.
    references : the levels against which to show factors whose every level is fitted.
    """

    basis: Basis
    fit: Fit
    sums: ScoreSums | None
    limit: tuple[Fit, ScoreSums] | None
    shift: float
    known_rate: bool
    sign: int
    references: References | None


def with_profiles(request: Request, inference: Inference) -> Inference:
    """Finish what ``with_covariances`` began."""
    return recentered(
        _with_bounds(request, inference, _profiles(request, inference)), request
    )


def with_covariances(request: Request) -> Inference:
    """Return an inference that lacks only its profiles."""
    basis, fit, sums, sign = request.basis, request.fit, request.sums, request.sign
    coordinates, size = basis.data.rows.coordinates, len(fit.theta)
    shift = request.shift * np.eye(1, size)[0]
    model, count = np.zeros((size, size)), 0.0
    built = Sandwiches(Sandwich(model, model), Sandwich(model, model))
    if sums is not None:
        model, built = fit.factor.inverse(), sandwiches(fit, sums, request.known_rate)
        count = count_variance(fit) * request.known_rate
    limit, conditional = fit.theta, built.conditional
    if request.limit is not None:
        limit = request.limit[0].theta
        conditional = sandwiches(*request.limit, request.known_rate).conditional
    directions, pivots = _measured(coordinates, fit.directions, fit.pivots)
    reported = against_references(
        coordinates.raw(fit.theta + shift), request.references
    )
    status, null = _status(basis, fit), coordinates.unmixed(basis.null)[1:]
    if request.references is not None:
        status[request.references.levels] = "aliased"
        order = np.argsort(np.append(basis.aliased, request.references.levels))
        null = np.hstack([null, request.references.null[1:]])[:, order]
    counts, factors = indicator_counts(basis.data.unmixed)
    return Inference(
        reported=sign * reported + 0.0,
        status=status,
        coordinates=coordinates,
        theta=sign * (fit.theta + shift),
        limit=sign * (limit + shift),
        model=model,
        population=built.population,
        conditional=conditional,
        count_variance=count,
        n_groups=built.n_groups,
        df=built.df,
        profiles=Profiles.of(*TermNodes.of([]), np.zeros(size, dtype=int)),
        boundary=Boundary(),
        directions=directions,
        pivots=pivots,
        null=null,
        counts=counts,
        factors=factors,
        leverages=built.leverages,
        sampled=not basis.data.frequency,
        references=request.references,
    )


def _measured(
    coordinates: Coordinates, directions: Array, pivots: Array
) -> tuple[Array, Array]:
    """Combine directions so that each moves one term by 1, and no other's such term.

    Those are the ``pivots`` if they will do. In mixed coordinates they may not move.
    """
    moves = null_components(coordinates.raw(np.eye(len(directions))), directions)
    if (moves[pivots] == np.eye(len(pivots))).all():
        return directions, pivots
    shares = moves / np.maximum(np.abs(moves).max(axis=1, keepdims=True), TINY)
    shares[pivots] *= _PREFERENCE
    pivots = qr(shares.T, mode="r", pivoting=True)[1][: len(pivots)]
    mixing = np.linalg.inv(moves[pivots])
    # Rounding must not let a direction move rows that it has nothing to do with.
    sizes = np.abs(mixing) * np.abs(shares).max(axis=0)[:, None]
    mixing[sizes < HALF_PRECISION * sizes.max(axis=0)] = 0
    return null_components(directions, mixing), pivots


def _status(basis: Basis, fit: Fit) -> Array:
    data = basis.data
    status = np.full(len(fit.theta), "ok", dtype="U9")
    status[basis.aliased] = "aliased"
    status[diverging_terms(data.rows.coordinates, fit.directions)] = "diverging"
    status[data.held != 0] = "offset"
    return status


def _profiles(request: Request, inference: Inference) -> TermNodes:
    """Trace the terms that have finite estimates."""
    fit, sums, regular = (
        request.fit,
        request.sums,
        np.flatnonzero(inference.status == "ok"),
    )
    if sums is None or sums.subsample is None or not len(regular):
        return TermNodes.of([])
    rows, kinds = (
        inference.terms[regular],
        filter(inference.reads_profiles, ("population", "model")),
    )
    errors = [inference.errors(rows, kind) for kind in kinds]
    widest = np.max([each.half_width(_HIGHEST_LEVEL) for each in errors], axis=0)
    goals = np.minimum(widest / errors[-1].largest, _HIGHEST_ROOT)
    estimates = rows @ fit.theta + request.shift * (regular == 0)
    nodes = profile_terms(fit, sums.subsample, rows, estimates, goals)
    return nodes._replace(terms=regular[nodes.terms])


def _with_bounds(
    request: Request, inference: Inference, finite: TermNodes
) -> Inference:
    """Trace the diverging terms too: by rows, and again by trials if those differ."""
    basis, fit, sums, sign = request.basis, request.fit, request.sums, request.sign
    none = np.zeros(len(fit.theta), dtype=int)

    def tabulated(sides: Array, *found: TermNodes) -> Profiles:
        index, roots, values, slopes = TermNodes.of(list(found))
        return Profiles.of(index, sign * roots, sign * values, slopes, sign * sides)

    alone, df = np.flatnonzero(inference.status == "diverging"), 2
    if len(alone):
        alone, df = lone_terms(basis, fit, alone)
    # With as many terms as rows, the others can make up for any one of them.
    if not len(alone) or len(basis.kept) >= basis.data.counts.sum():
        return replace(
            inference, profiles=tabulated(none, finite), boundary=Boundary(2, np.nan)
        )
    rate, effect = (
        design_effects(fit, inference.population.corrected) if sums else (1, 1)
    )
    separated, terms = find_separated(basis, fit), inference.terms[alone]
    in_trials = separated.sample.block.groups is not None or inference.sampled
    effect = max(rate, effect) if in_trials else effect

    def bounded(rows: Separated) -> Profiles:
        goal, sides = float(Boundary(df, effect).root(_HIGHEST_LEVEL)), none.copy()
        shifts, overlap = request.shift * (alone == 0), sums.subsample if sums else None
        nodes, sides[alone] = bound_terms(
            basis, fit, overlap, rows, terms, shifts, goal
        )
        return tabulated(sides, finite, nodes._replace(terms=alone[nodes.terms]))

    profiles, bounds = bounded(separated), None
    if in_trials:
        bounds = bounded(as_trials(separated, sums, not inference.sampled, rate))
    boundary = Boundary(df, np.where(profiles.sides, effect, np.nan))
    return replace(
        inference, profiles=profiles, trial_profiles=bounds, boundary=boundary
    )


def recentered(inference: Inference, request: Request) -> Inference:
    """Move the origin to the columns' means, since a shift is a training value."""
    old, data = inference.coordinates, request.basis.data
    if old.shift is None:
        return inference
    total = data.unmixed.rows.reduce(lambda block: block.moments(block.weights))
    move = np.where(old.shift == 0, 0, total[1:] / total[0])
    unused = (inference.status == "aliased")[1:] & (move == 0)
    shift = np.where(unused, 0, old.shift + move)
    mixing = old.mixing
    if mixing is not None:
        # A mixed column is a residual, and keeps its own origin.
        moved = np.eye(len(total))
        moved[0, 1:] = move
        move = move * ~old.is_mixed[1:]
        mixing = moved @ mixing
        mixing[:, 1:] -= mixing[:, :1] * move
        mixing = sparse.csr_array(mixing)
    vector = Coordinates(-move).raw

    def matrix(covariance: Array) -> Array:
        return vector(vector(covariance).T)

    leverages = inference.leverages
    return replace(
        inference,
        leverages=leverages and replace(leverages, whitener=vector(leverages.whitener)),
        coordinates=Coordinates(shift, mixing),
        theta=vector(inference.theta),
        limit=vector(inference.limit),
        model=matrix(inference.model),
        population=Sandwich(*map(matrix, inference.population)),
        conditional=Sandwich(*map(matrix, inference.conditional)),
        directions=vector(inference.directions),
    )
