"""What the estimator tells its caller of the fit that it chose."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._glm.newton import Status
from .._inference.profiles.diverging import pure_references
from .._linalg.factor import MAX_MATRIX_WIDTH
from .._text import list_names
from .._typing import Array
from ..exceptions import NoLimitError, RegimeWarning, SeparationWarning
from .limit import LARGEST_DISTANCE, LARGEST_VARIANCE_RATIO
from .problem import Outcome, Problem, Shrinkage

_OUTSIDE = "the events' mean lies outside the convex hull of the majority rows"


def no_limit_error() -> NoLimitError:
    return NoLimitError(
        f"The limit does not exist: {_OUTSIDE}. "
        "Use regime='auto' or regime='finite', or give a finite C."
    )


def reason_for(outcome: Outcome) -> str | None:
    """Return the figure that chose the fit, unless the caller's settings did."""
    limit = outcome.limit
    if outcome.shrinkage is Shrinkage.SEPARATED:
        return "the classes are completely separated"
    if outcome.shrinkage is Shrinkage.TOO_WIDE:
        return f"there are over {MAX_MATRIX_WIDTH:,} columns"
    if outcome.shrinkage is Shrinkage.TOO_FEW_EVENTS:
        return (
            "the events are too few for the columns: by Akaike's estimate, an "
            f"unpenalised fit's log loss would be {outcome.loss_ratio:.3g} times the "
            "ridge's"
        )
    if outcome.shrinkage is Shrinkage.OVERFITTED:
        return (
            f"the ordinary fit's leave-one-out log loss is {outcome.loss_ratio:.3g} "
            "times the ridge's"
        )
    if limit is None:
        return _OUTSIDE if outcome.sought_limit else None
    if not limit.fit.converged:
        return "the search for the limit did not converge"
    if limit.is_flat:
        return "the majority does not vary in every direction in which the events do"
    share = (
        "the majority's part in a slope's variance is "
        f"{limit.variance_ratio:.3g} times the events'"
    )
    if limit.variance_ratio > LARGEST_VARIANCE_RATIO:
        return f"{share}, over {LARGEST_VARIANCE_RATIO}"
    if limit.distance > LARGEST_DISTANCE:
        size = f"{limit.distance:.2g}" if np.isfinite(limit.distance) else "many"
        return f"a slope of the limit is {size} standard errors from the ordinary fit's"
    if outcome.likelihood is not limit.fit:
        return "the limit's leave-one-out log loss is over a tuned ridge's"
    return f"{share} at most"


def explain(
    problem: Problem, outcome: Outcome, diverging: Array, names: Array | None
) -> Warning | None:
    """Return the one warning that a fit calls for, if any. Columns may have names."""
    sentences = [_describe_choice(outcome)]
    category: type[Warning] = RegimeWarning
    if diverging.any():
        category = SeparationWarning
        sentences.append(_describe_separation(outcome, diverging, names))
    if len(outcome.basis.doubtful):
        sentences.append(
            f"Too little of {_list(outcome.basis.doubtful, names)} is left, after "
            "the other columns, to tell it from rounding. Drop what is redundant, or "
            "centre a variable before you take its powers, in float64."
        )
    if names is None and (diverging.any() or len(outcome.basis.doubtful)):
        sentences.append(
            "Names such as x0 are positions among the columns that this estimator was "
            "given. In a pipeline, pipeline[:-1].get_feature_names_out() names them."
        )
    if not (outcome.model.converged and outcome.likelihood.converged):
        category = ConvergenceWarning
        sentences.append(_describe_failure(problem, outcome))
    text = " ".join(filter(None, sentences))
    return category(text) if text else None


def _describe_choice(outcome: Outcome) -> str:
    if outcome.shrinkage is not None:
        part = f" {outcome.share:.0%} of the way to" if outcome.share < 1 else ""
        return (
            f"Fitted{part} a ridge that leave-one-out chose, as {reason_for(outcome)}. "
            "C='auto' asks for that ridge directly, without this warning."
        )
    limit = outcome.limit
    if limit is not None and outcome.model is limit.fit and limit.is_flat:
        return (
            "The rows do not determine every slope. Drop columns, or give a finite C."
        )
    return ""


def _describe_separation(
    outcome: Outcome, diverging: Array, names: Array | None
) -> str:
    separation = outcome.likelihood.separation
    if separation is not None and separation.fit is None:
        sole = separation.one_sided
        culprits = (
            f", and {_list(sole, names)} would separate rows alone" if len(sole) else ""
        )
        return (
            f"No coefficient has a finite estimate{culprits}. Check for a column that "
            "leaks the label; otherwise collect more rows, drop columns, or set "
            "firth=True."
        )
    cause = (
        "these columns separate some rows, as a level with no events or with only "
        "events does"
    )
    if found := pure_references(outcome.basis.data, outcome.likelihood.directions):
        levels = found[0].levels
        label = "only events" if found[0].has_events else "no events"
        cause = (
            f"the reference level has {label}, so the odds of {_list(levels, names)} "
            "have nothing to be compared with. Choose another reference, or keep a "
            "column for every level"
        )
    columns = _list(np.flatnonzero(diverging[1:]) + 1, names)
    return (
        f"No finite estimate exists for {columns}: {cause}. The other terms are "
        "unaffected, and summary() marks these as diverging. To estimate them, merge "
        "rare levels or set firth=True."
    )


def _describe_failure(problem: Problem, outcome: Outcome) -> str:
    solution = outcome.likelihood.solution
    if solution is not None and solution.status is Status.DIVERGING:
        return (
            "The solver did not converge, and it could not be told whether a finite "
            "optimum exists. Give a finite C, or C='auto'."
        )
    return (
        f"The solver did not converge in max_iter={problem.control.max_iter} "
        "iterations. Raise max_iter."
    )


def _list(terms: Array, names: Array | None) -> str:
    return list_names(
        [f"x{t - 1}" if names is None else str(names[t - 1]) for t in terms]
    )
