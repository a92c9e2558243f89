"""From the outcome of a fit to what the estimator keeps."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.basis import Basis
from .._glm.fit import Fit
from .._glm.losses import LogisticLoss
from .._glm.objective import Objective
from .._glm.penalties import ridge
from .._inference.inference import Inference
from .._inference.prepare import Request, with_covariances, with_profiles
from .._inference.scores import sum_scores
from .._typing import Array
from .._validation.training import Training
from .messages import reason_for
from .problem import Outcome
from .tilt import event_distance


def raw_parameters(fit: Fit, shift: float = 0.0) -> Array:
    """Return the intercept and slopes on the raw columns, for the rare class."""
    theta = fit.data.rows.coordinates.raw(fit.theta)
    theta[0] += shift
    return theta


def log_likelihood(outcome: Outcome) -> float:
    """Return the ordinary log-likelihood of the fit that the intervals come from."""
    fit, limit = outcome.likelihood, outcome.limit
    if fit.solution is None:
        return 0.0
    if limit is not None and fit is limit.fit:
        return limit.log_likelihood
    penalty, solution = fit.objective.penalty, fit.solution
    shift = outcome.shift * (fit is outcome.model)
    if not (penalty.needs_hessian or shift):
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
        "weak_prior": outcome.model.held is not None,
        "heavy_tailed": bool(limit and limit.tilt.heavy_tailed),
        "diverging_columns": np.flatnonzero(diverging[1:]),
        "rank": outcome.rank,
        "n_events": int(training.counts[1]),
        "n_majority": int(training.counts[0]),
        "event_weight": float(training.totals[1]),
        "majority_weight": float(training.totals[0]),
    }


def infer(outcome: Outcome, prevalence_shift: float | None, sign: int) -> Inference:
    """Prepare the intervals. ``prevalence_shift`` is None unless the rate is known."""
    request = _request(outcome, prevalence_shift, sign)
    fit, basis = request.fit, request.basis
    inference = with_covariances(request)
    if inference.df < 1:
        raise ValueError(
            f"There are too few groups for clustered errors: {inference.n_groups}, "
            f"for {len(fit.objective.free)} terms with the intercept. There must be "
            "more groups than terms. Use finer groups or fewer columns, or set "
            "intervals=False."
        )
    inference = with_profiles(request, inference)
    if fit.solution is None and len(basis.kept) >= basis.data.counts.sum():
        # Columns that are redundant only for want of rows are no references.
        status = np.where(inference.status == "offset", "offset", "diverging")
        shown = (
            sign * raw_parameters(outcome.model, request.shift + outcome.shift) + 0.0
        )
        inference = replace(
            inference, status=status, reported=shown, null=inference.null[:, :0]
        )
    return inference


def _request(outcome: Outcome, prevalence_shift: float | None, sign: int) -> Request:
    """Gather the fits and the sums of scores from which the intervals come."""
    fit, basis, limit = outcome.likelihood, outcome.basis, outcome.limit
    shift = prevalence_shift or 0.0
    reported = _in_basis(outcome.model, basis)
    if fit.solution is None:
        fit = replace(fit, theta=reported.copy())
    reported[0] += shift + outcome.shift
    if outcome.model is outcome.likelihood:
        shift += outcome.shift
    sums, other = None, None
    if limit is not None and limit.fit is fit:
        sums = limit.sums
    elif fit.solution is not None:
        sums = sum_scores(fit, True)
        if outcome.sought_limit and limit is not None and limit.exists and limit.sums:
            other = limit.fit, limit.sums
    return Request(
        basis, fit, sums, other, reported, shift, prevalence_shift is not None, sign
    )


def _in_basis(model: Fit, basis: Basis) -> Array:
    """Return the parameters that give a model's scores, with aliased ones at zero."""
    if model.data.rows.coordinates is basis.data.rows.coordinates:
        theta = model.theta
    else:
        theta = basis.data.rows.coordinates.from_raw(raw_parameters(model))
    return theta - basis.null @ theta[basis.aliased]
