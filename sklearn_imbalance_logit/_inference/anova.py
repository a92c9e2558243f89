"""Likelihood-ratio tests of whole terms, with Rao and Scott's (1984) adjustment.

Each term is tested after all the others that do not contain it (type II).
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, null_space
from scipy.special import chdtrc, fdtrc

from .._data.basis import Basis, find_basis
from .._glm.firth import Jeffreys
from .._glm.fit import Fit
from .._glm.losses import LogisticLoss
from .._glm.newton import Control, Status, minimize
from .._glm.objective import Objective
from .._glm.penalties import ridge
from .._glm.start import solve
from .._linalg.factor import Cholesky
from .._linalg.rank import independent, without
from .._typing import Array
from .inference import Inference

# A Newton decrement. What the next step would gain is then foreseen to about 1e-4.
_TOLERANCE = 0.02


class Hypothesis(NamedTuple):
    """The raw terms that are tested, and those that are left out of both fits."""

    tested: Array
    containing: Array


def likelihood_ratios(
    basis: Basis, fit: Fit, hypotheses: list[Hypothesis], max_iter: int
) -> Array:
    """Refit without each term. Return the deviances, NaN where that failed, and df."""
    data, control = (
        basis.data.unmixed,
        Control(_TOLERANCE, max_iter, needs_optimum=False),
    )
    firth = fit.is_firth

    @cache
    def reduced(dropped: tuple[int, ...]) -> Basis:
        return (
            find_basis(data, without(data.candidates, np.array(dropped, dtype=int)))
            if dropped
            else basis
        )

    @cache
    def least(dropped: tuple[int, ...], of: tuple[int, ...]) -> float:
        """Firth's penalty is that ``of`` the larger model, as in R's logistf."""
        found = reduced(dropped)
        objective = Objective(
            found.data.rows, LogisticLoss(), ridge(found.data, 0), found.kept
        )
        if firth:
            objective = replace(
                objective, rows=data.rows, penalty=Jeffreys(data.rows, reduced(of).kept)
            )
        return _least_loss(found, objective, fit, control)

    found = []
    for tested, containing in hypotheses:
        larger, smaller = (
            tuple(np.sort(each).tolist())
            for each in (containing, np.append(tested, containing))
        )
        df, of = len(reduced(larger).kept) - len(reduced(smaller).kept), larger * firth
        found.append([2 * (least(smaller, of) - least(larger, of)) if df else 0, df])
    return np.maximum(np.transpose(found), 0)


def _least_loss(
    basis: Basis, objective: Objective, fit: Fit, control: Control
) -> float:
    """Start where the whole fit's quadratic model puts the optimum, if there is one."""
    data, free = basis.data, objective.free
    if fit.is_firth:
        data = data.unmixed
    if len(fit.pivots) or data.rows.coordinates is not fit.data.rows.coordinates:
        solution = solve(data, objective, control)
    else:
        factor = Cholesky(fit.hessian, free)
        start = data.held + factor.solve(fit.hessian @ (fit.theta - data.held))
        solution = minimize(
            objective, objective.evaluate(start, False), control, factor
        )
    point = solution.point
    if solution.status is not Status.CONVERGED or point.curvature is None:
        return np.nan
    return point.value - point.gradient @ point.curvature.solve(point.gradient) / 2


def adjusted(
    inference: Inference, hypothesis: Hypothesis, deviance: float, df: float, kind: str
) -> tuple[float, float]:
    """Return a test's mean design effect, and its p-value.

    The deviance is a weighted sum of chi-squareds, which Satterthwaite's law matches.
    """
    plain = float(chdtrc(df, deviance)) if df else np.nan
    if kind == "model" or not df:
        return 1.0, plain
    effects, rest = _design_effects(inference, hypothesis, int(df))
    top = df * effects.mean() ** 2 / np.mean(effects**2)
    ratio = deviance / (df * effects.mean())
    p_value = float(
        fdtrc(top, rest, ratio) if np.isfinite(rest) else chdtrc(top, top * ratio)
    )
    if not inference.sampled and (
        p_value < plain or (effects.mean() < 1 and np.isinf(rest))
    ):
        return 1.0, plain
    return float(effects.mean()), p_value


def _design_effects(
    inference: Inference, hypothesis: Hypothesis, df: int
) -> tuple[Array, float]:
    """Return the ratios of the sandwich to the model's variance, and their df."""
    terms, model = inference.terms, inference.model
    tested, containing = (_estimable(inference, terms[each]) for each in hypothesis)
    if len(containing):
        # What is estimated without the terms that contain these.
        shared = containing @ model
        tested = (
            tested
            - np.linalg.solve(shared @ containing.T, shared @ tested.T).T @ containing
        )
    effects, rest = np.empty(0), inference.df
    if len(tested := _estimable(inference, tested)):
        sandwich = tested @ inference.population.corrected @ tested.T
        effects = eigh(sandwich, tested @ model @ tested.T, eigvals_only=True)
        if inference.leverages is not None:
            rest = min(max(inference.leverages.of_all(tested), 1), rest)
    if (missing := df - len(effects)) > 0:
        effects = np.append(
            effects, np.full(missing, _diverging_effect(inference, hypothesis.tested))
        )
    return effects, rest


def _estimable(inference: Inference, combinations: Array) -> Array:
    """Return independent combinations of these that no diverging direction moves."""
    if len(combinations) and (drift := inference.drift(combinations)).any():
        combinations = null_space(drift.T).T @ combinations
    variances = combinations @ inference.model @ combinations.T
    return (
        combinations[independent(variances, np.arange(len(variances)))]
        if len(variances)
        else combinations
    )


def _diverging_effect(inference: Inference, tested: Array) -> float:
    """Return by how much the counting of trials lowers such terms' deviances."""
    if inference.trial_profiles is None:
        return np.nan if inference.n_groups or inference.sampled else 1.0
    tested = tested[inference.trial_profiles.sides[tested] != 0]
    rows, trials = (
        np.sum(each.root_at_zero()[tested] ** 2)
        for each in (inference.profiles, inference.trial_profiles)
    )
    effect = np.nanmax(inference.boundary.design_effect, initial=1)
    return float(effect * (rows / trials if trials else 1)) if len(tested) else np.nan


def profiled_ratios(inference: Inference) -> Array:
    """Read the same for single columns from their profiles, without any refit."""
    unbounded = (inference.status == "diverging") & (inference.profiles.sides == 0)
    deviances = np.where(unbounded, np.nan, inference.profiles.root_at_zero() ** 2)
    return np.array([deviances, inference.status != "aliased"])[:, 1:]
