"""The estimator at the end of a fitted pipeline, search or frozen estimator."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def unwrap(estimator: Any, expected: type = object) -> tuple[list[Any], Any]:
    """Return the steps that transform the rows, in order, and the final step."""
    heads: list[Any] = []
    while True:
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif isinstance(estimator, Pipeline):
            heads += filter(_transforms, (step for _, step in estimator.steps[:-1]))
            estimator = estimator[-1]
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        else:
            break
    if not isinstance(estimator, expected):
        raise TypeError(
            f"Expected a fitted {expected.__name__}, or a pipeline that ends in one. "
            f"Got {type(estimator).__name__}."
        )
    check_is_fitted(estimator)
    return heads, estimator


def _transforms(step: Any) -> bool:
    # A sampler of imbalanced-learn acts in ``fit`` alone.
    return step not in (None, "passthrough") and not hasattr(step, "fit_resample")


def transform(heads: list[Any], X: Any) -> Any:
    """Return the rows as the final step sees them."""
    for head in heads:
        X = head.transform(X)
    return X


def output_names(heads: list[Any]) -> Any:
    """Return the names of the final step's columns, or None if a step has none."""
    names = None
    for step in heads:
        if not hasattr(step, "get_feature_names_out"):
            return None
        names = step.get_feature_names_out(names)
    return names
