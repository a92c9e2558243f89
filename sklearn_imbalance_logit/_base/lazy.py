"""Scoring of Dask collections."""

from functools import partial
from typing import Any

from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted, validate_data

from .._dask.pairing import Partitions, in_memory
from .._dask.pieces import header_of, map_lazily
from .._dask.tasks import delayed, reduce_pieces
from .._data.rows import add
from .._design.dtypes import check_numeric
from .._typing import Array
from .._validation.training import require_target
from .._validation.weights import ALL_ZERO, read_weights
from .state import Snapshot


class GatheredScoreMixin:
    """scikit-learn's ``score``, for an estimator that reads Dask input into memory."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return a classifier's accuracy, or a regressor's R².

        Parameters
        ----------
        X : array-like
            The rows to score, laid out as in ``fit``.
        y : array-like of shape (n_rows,)
            Their labels or targets.
        sample_weight : array-like of shape (n_rows,), default=None
            Their weights.

        Returns
        -------
        float
            Higher is better, and 1 is best.
        """
        gathered = in_memory(X, y=y, sample_weight=sample_weight)
        return super().score(*gathered)  # type: ignore[misc]


def score_lazily(
    estimator: Any,
    method: str,
    X: Any,
    template: Array,
    *arguments: Any,
    in_order: bool = True,
) -> Any:
    """Return a Dask array of a method's results, typed like the empty ``template``.

    Results that need not be ``in_order`` may come from rows that Dask shuffles.
    """
    _check_header(estimator, X)
    score = partial(_score, method, template, arguments)
    return map_lazily(score, Snapshot(estimator), X, template, in_order)


def _check_header(estimator: Any, X: Any) -> None:
    """Check that the model is fitted, and the columns of the rows to be scored."""
    check_is_fitted(estimator)
    header, design = header_of(X), estimator._design_
    if design is None:
        check_numeric(header)
    if design is None or not design.by_name:
        validate_data(estimator, header, reset=False, skip_check_array=True)


def _score(
    method: str, template: Array, arguments: tuple, model: Snapshot, X: Any
) -> Array:
    return getattr(model.estimator(), method)(X, *arguments) if X.shape[0] else template


def lazy_accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Return the accuracy, from one pass in which each row meets its own label."""
    _check_header(estimator, X)
    require_target(estimator, y)
    parts = Partitions(X, y=y, sample_weight=sample_weight)
    models = [delayed(Snapshot(estimator))] * len(parts.features)
    right, total = reduce_pieces(
        _count_right, add, models, parts.features, *parts.columns.values()
    )
    if not total:
        raise ValueError(ALL_ZERO if sample_weight is not None else "X has no rows.")
    return float(right / total)


def _count_right(model: Snapshot, X: Any, y: Any, weight: Any) -> tuple[float, float]:
    weight = read_weights(weight, X.shape[0])
    total = X.shape[0] if weight is None else weight.sum()
    if not total:
        return 0.0, 0.0
    predicted = model.estimator().predict(X)
    return accuracy_score(y, predicted, normalize=False, sample_weight=weight), total
