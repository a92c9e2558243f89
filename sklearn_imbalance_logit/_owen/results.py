"""From the outcome of a fit to what the estimator keeps."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.basis import Basis, find_basis
from .._design.design import Design
from .._glm.losses import LogisticLoss
from .._glm.objective import Objective
from .._glm.penalties import ridge
from .._inference.anova import Hypothesis, likelihood_ratios
from .._inference.inference import Inference, References
from .._inference.prepare import Request, recentered, with_covariances, with_profiles
from .._inference.scores import sum_scores
from .._linalg.precision import HALF_PRECISION
from .._typing import Array
from .._validation.training import Training
from .messages import reason_for
from .problem import Outcome, Problem
from .tilt import event_distance

# Fewer groups than this, and no more than terms, leave nothing to compare.
_FEWEST_GROUPS = 4


def log_likelihood(outcome: Outcome) -> float:
    """Return the ordinary log-likelihood of the fit that the intervals come from."""
    fit, limit = outcome.likelihood, outcome.limit
    if fit.solution is None:
        return 0.0
    if limit is not None and fit is limit.fit:
        return limit.log_likelihood
    penalty, solution = fit.objective.penalty, fit.solution
    shift = outcome.likelihood_shift
    if not (fit.is_firth or shift):
        # The last step is too short to change the objective, though it moves its parts.
        return penalty.terms(solution.theta, None)[0] - solution.point.value
    theta = fit.theta.copy()
    theta[0] += shift
    plain = Objective(
        fit.data.rows, LogisticLoss(), ridge(fit.data, 0), fit.objective.free
    )
    return -plain.evaluate(theta, False).value


def diagnose(training: Training, outcome: Outcome, diverging: Array) -> dict[str, Any]:
    """Return the ``diagnostics_`` that do not depend on the estimator's settings."""
    limit, basis = outcome.limit, outcome.basis
    exists = None
    if outcome.sought_limit and (limit is None or limit.fit.converged):
        exists = limit is not None and limit.exists
    narrow = outcome.rank is not None and not outcome.likelihood.objective.wide
    return {
        "reason": reason_for(outcome),
        "limit_exists": exists,
        "effective_majority_size": limit.tilt.effective_size if limit else 0.0,
        "mahalanobis_distance": event_distance(basis.data, basis.kept)
        if narrow
        else np.nan,
        "weak_prior": outcome.likelihood.held is not None and outcome.ridge_share < 1,
        "ridge_share": outcome.ridge_share,
        "heavy_tailed": bool(limit and limit.tilt.heavy_tailed),
        "diverging_columns": np.flatnonzero(diverging[1:]),
        "rank": outcome.rank,
    } | _class_sizes(training)


def diagnose_constant(training: Training) -> dict[str, Any]:
    """Return the ``diagnostics_`` of a fit in which one class has no weight."""
    return {
        "reason": "one class has no weight",
        "limit_exists": None,
        "effective_majority_size": 0.0,
        "mahalanobis_distance": np.nan,
        "weak_prior": False,
        "ridge_share": 0.0,
        "heavy_tailed": False,
        "diverging_columns": np.empty(0, dtype=np.intp),
        "rank": None,
        "weights": "frequency" if training.whole_weights else "sampling",
    } | _class_sizes(training)


def _class_sizes(training: Training) -> dict[str, Any]:
    return {
        "n_events": int(training.counts[1]),
        "n_majority": int(training.counts[0]),
        "event_weight": float(training.totals[1]),
        "majority_weight": float(training.totals[0]),
    }


def infer(
    problem: Problem, outcome: Outcome, prevalence_shift: float | None, sign: int
) -> Inference:
    """Prepare the intervals. ``prevalence_shift`` is None unless the rate is known."""
    design = problem.design
    request = _request(outcome, design, prevalence_shift, sign)
    fit, basis = request.fit, request.basis
    inference = with_covariances(request)
    if 0 < inference.n_groups <= min(len(fit.objective.free), _FEWEST_GROUPS - 1):
        raise ValueError(
            f"There are too few groups for clustered errors: {inference.n_groups}. Use "
            f"at least {_FEWEST_GROUPS}, or set intervals=False."
        )
    if problem.data.in_units:
        # The same rows chose the smooth terms, so they get bands and no tests.
        return recentered(replace(inference, has_profiles=False), request)
    inference = with_profiles(request, inference)
    if design is not None and problem.C == np.inf and fit.solution is not None:
        ratios = likelihood_ratios(
            basis, fit, hypotheses_of(design), problem.control.max_iter
        )
        inference = replace(inference, likelihood_ratios=ratios)
    predicting = outcome.parameters
    predicting[0] += prevalence_shift or 0.0
    if fit.solution is None and len(basis.kept) >= basis.data.counts.sum():
        # Columns that are redundant only for want of rows are no references.
        status = np.where(inference.status == "offset", "offset", "diverging")
        shown, null = sign * predicting + 0.0, inference.null[:, :0]
        return replace(inference, status=status, reported=shown, null=null)
    # The terms that predict are kept too, if the table shows others: those of another
    # fit, or the same against references.
    apart = outcome.shrinkage or outcome.shift != outcome.likelihood_shift
    rebased = request.references is not None and not (design and design.rebased_columns)
    if (apart and fit.solution is not None) or rebased:
        return replace(inference, predicting=sign * predicting + 0.0)
    return inference


def _request(
    outcome: Outcome, design: Design | None, prevalence_shift: float | None, sign: int
) -> Request:
    """Gather the fits and the sums of scores from which the intervals come."""
    fit, basis, limit = outcome.likelihood, outcome.basis, outcome.limit
    sums, other = None, None
    if fit.solution is None:
        # No term has an estimate, so the table shows the ridge's.
        theta = basis.data.rows.coordinates.from_raw(outcome.parameters)
        fit = replace(fit, theta=theta - basis.null @ theta[basis.aliased])
    elif limit is not None and limit.fit is fit:
        sums = limit.sums
    else:
        sums = sum_scores(fit, True)
        if outcome.sought_limit and limit is not None and limit.sums:
            other = limit.fit, limit.sums
    shift, known = (
        outcome.likelihood_shift + (prevalence_shift or 0.0),
        prevalence_shift is not None,
    )
    penalized = (
        outcome.shrinkage is None and np.isfinite(outcome.C) and not basis.data.in_units
    )
    references: References | None = None
    if design is not None and design.rebased_columns:
        references = _own_references(design)
    elif penalized:
        references = _references(basis, outcome.rank)
    return Request(basis, fit, sums, other, shift, known, sign, references)


def hypotheses_of(design: Design) -> list[Hypothesis]:
    """Pair each of a design's terms with those that contain it."""
    sources = [{each.source for each in term.features} for term in design.terms]
    columns = [
        np.arange(term.columns.start, term.columns.stop) + 1 for term in design.terms
    ]
    return [
        Hypothesis(
            tested,
            np.concatenate(
                [
                    tested[:0],
                    *(
                        c
                        for c, other in zip(columns, sources, strict=True)
                        if own < other
                    ),
                ]
            ),
        )
        for tested, own in zip(columns, sources, strict=True)
    ]


def _own_references(design: Design) -> References:
    """Return the first level of each factor that has a column for every level."""
    factors = design.rebased_columns
    null = np.zeros((design.width + 1, len(factors)))
    for i, columns in enumerate(factors):
        null[0, i], null[1:][columns, i] = -1, 1
    return References(np.array([1 + columns.start for columns in factors]), null)


def _references(basis: Basis, rank: int | None) -> References | None:
    """Find a reference for each full one-hot, of which a ridge keeps every column."""
    data = basis.data.unmixed
    if rank == len(basis.kept) - 1:
        return None
    levels = np.append(True, data.two_valued)[basis.kept]
    found = find_basis(data, basis.kept[levels])
    null = found.data.rows.coordinates.raw(found.null)
    steps = np.abs(null[1:] * data.columns.range[:, None])
    steps /= steps[found.aliased - 1, np.arange(len(found.aliased))]
    # Columns that are redundant only for want of rows have no such pattern.
    even = (np.minimum(steps, np.abs(steps - 1)) < HALF_PRECISION).all(axis=0)
    return References(found.aliased[even], null[:, even]) if even.any() else None
