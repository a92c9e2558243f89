"""What the estimator tells its caller when the plain limit is not to be had."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._glm.newton import Status
from .._typing import Array
from .._validation.features import name_features
from ..exceptions import NoLimitError, RegimeWarning, SeparationWarning
from .regime import ROWS_PER_PARAMETER, Fit, Outcome, Reason

_MOST_NAMES = 20
_OUTSIDE = "the events' mean lies outside the convex hull of the majority rows"


def no_limit_error() -> NoLimitError:
    return NoLimitError(
        f"The limit does not exist: {_OUTSIDE}. "
        "Use regime='auto' or regime='finite', or give a finite C."
    )


def explain(model: Any, outcome: Outcome, fit: Fit, diverging: Array) -> Warning | None:
    """Return the one warning that a fit calls for, if any."""
    holder = "a weak prior on the slopes" if fit.weak_prior else "the penalty C"
    sentences = []
    category: type[Warning] = RegimeWarning
    if outcome.reason is not None:
        sentences.append(
            f"Fitted ordinary logistic regression, with {holder}, in place of the "
            f"limit: {_describe_reason(outcome)}. Probabilities remain usable; "
            "regime='finite' asks for the ordinary fit directly."
        )
    if len(diverging):
        category = SeparationWarning
        sentences.append(
            _describe_separation(fit, diverging, name_features(model), holder)
        )
    elif fit.weak_prior and not sentences:
        sentences.append(
            f"The rows do not determine every slope, so {holder} was used. "
            "Drop columns, or give a finite C."
        )
    if fit.solution.status is not Status.CONVERGED:
        category = ConvergenceWarning
        sentences.append(
            f"The solver did not converge in max_iter={model.max_iter} iterations. "
            "Raise max_iter."
        )
    return category(" ".join(sentences)) if sentences else None


def _describe_reason(outcome: Outcome) -> str:
    if outcome.reason is Reason.OUTSIDE or outcome.tilt is None:
        return _OUTSIDE
    return (
        f"only {outcome.tilt.effective_size:.1f} majority rows' worth of data lie near "
        f"the events, and {ROWS_PER_PARAMETER * (outcome.rank + 1)} are needed"
    )


def _describe_separation(
    fit: Fit, diverging: Array, names: list[str], holder: str
) -> str:
    columns = diverging[diverging > 0] - 1
    if fit.separation.fit is None:
        sole = np.flatnonzero(fit.separation.one_sided) - 1
        culprits = f", helped by {_list(sole, names)}" if len(sole) else ""
        return (
            f"The classes are completely separated{culprits}, so no coefficient has a "
            f"finite estimate and {holder} sets their size. Check for a column that "
            "leaks the label; otherwise collect more rows or drop columns."
        )
    return (
        f"No finite estimate exists for {_list(columns, names)}: these columns "
        "separate some rows, as a level with no events or with only events does. "
        f"Their size is set by {holder}, and summary() marks them as diverging. "
        "To estimate them, merge rare levels."
    )


def _list(columns: Array, names: list[str]) -> str:
    listed = ", ".join(repr(names[column]) for column in columns[:_MOST_NAMES])
    rest = len(columns) - _MOST_NAMES
    return f"{listed} and {rest:,} more columns" if rest > 0 else listed
