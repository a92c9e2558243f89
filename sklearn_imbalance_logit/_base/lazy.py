"""Scoring of Dask collections."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from .._data.pieces import split
from .._data.rows import add
from .._data.tasks import delayed, reduce_pieces
from .._extras import import_extra
from .._typing import Array
from .._validation.partitions import Partitions, check_header, in_memory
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

    The model is one task of the graph, so each worker receives it once. Results
    that need not be ``in_order`` may come from rows that Dask shuffles.
    """
    check_is_fitted(estimator)
    check_header(estimator, X)
    array, model = import_extra("dask.array", "dask"), delayed(Snapshot(estimator))
    score = delayed(partial(_score, method, template, arguments))
    (pieces,) = split(X)
    if in_order and pieces.shuffles:
        raise ValueError(
            "Dask shuffles, sorts or merges X anew each time that it is computed, so "
            "its scores could not be matched to its rows. First persist the frame, and "
            "then take X from it."
        )
    lengths: list = pieces.known_lengths or [np.nan] * len(pieces.tasks)
    results = [
        array.from_delayed(score(model, piece), (n, *template.shape[1:]), meta=template)
        for piece, n in zip(pieces.tasks, lengths, strict=True)
    ]
    return array.concatenate(results)


def _score(
    method: str, template: Array, arguments: tuple, model: Snapshot, X: Any
) -> Array:
    return getattr(model.estimator(), method)(X, *arguments) if X.shape[0] else template


def lazy_accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Return the accuracy, from one pass in which each row meets its own label."""
    check_is_fitted(estimator)
    require_target(estimator, y)
    check_header(estimator, X)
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
