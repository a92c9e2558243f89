"""What the two binary classifiers share."""

import warnings
from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, logit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.pieces import is_lazy
from .._glm.newton import Control
from .._typing import Array, Matrix
from .._validation.features import check_queries
from .._validation.parameters import (
    check_count,
    check_execution,
    check_flag,
    check_fraction,
    check_positive,
)
from .._validation.partitions import in_memory
from .._validation.training import Training
from ..exceptions import SeparationWarning
from .lazy import lazy_accuracy, score_lazily
from .progress import Progress
from .state import SavedEstimator

_BOTH_CLASSES = np.array([-1.0, 1.0])


class RareEventClassifier(ClassifierMixin, SavedEstimator, metaclass=ABCMeta):
    """A binary classifier that is defined by its log-odds."""

    prevalence: float | None
    offset: str | int | None
    warm_start: bool
    tol: float
    max_iter: int
    n_jobs: int | None
    verbose: int
    classes_: Array
    rare_class_: Any
    n_iter_: Array

    @abstractmethod
    def _log_odds(self, X: Matrix) -> Array:
        """Return the log-odds of ``classes_[1]`` for validated rows."""

    @abstractmethod
    def _store_constant(self, training: Training, log_odds: float) -> None:
        """Become the model that gives every row the same log-odds of an event."""

    def decision_function(self, X: Any) -> Array:
        """Return the log-odds of ``classes_[1]``.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The rows to score. Dask input gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_rows,)
            The logit of ``predict_proba(X)[:, 1]``.
        """
        if is_lazy(X):
            return score_lazily(self, "decision_function", X, np.empty(0))
        return self._log_odds(check_queries(self, X))

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The rows to score. Dask input gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Columns are in the order of ``classes_``.
        """
        return expit(self.decision_function(X)[:, None] * _BOTH_CLASSES)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of each class's probability, accurate in both tails.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The rows to score. Dask input gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Columns are in the order of ``classes_``.
        """
        if is_lazy(X):
            return score_lazily(self, "predict_log_proba", X, np.empty((0, 2)))
        return log_expit(self.decision_function(X)[:, None] * _BOTH_CLASSES)

    def predict(self, X: Any) -> Array:
        """Return the more probable class.

        With rare events that is seldom the rare one. To choose another threshold, use
        :class:`~sklearn.model_selection.TunedThresholdClassifierCV`.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The rows to score. Dask input gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_rows,)
            One label a row.
        """
        if is_lazy(X):
            check_is_fitted(self)
            return score_lazily(self, "predict", X, self.classes_[:0])
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. With rare events, log loss tells models apart better.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The rows to score. Dask input stays on the workers.
        y : {array-like, Dask collection} of shape (n_rows,)
            Their labels.
        sample_weight : {array-like, Dask collection} of shape (n_rows,), default=None
            Their weights.

        Returns
        -------
        float
            The weighted share of rows for which ``predict`` gives the label.
        """
        if is_lazy(X):
            return lazy_accuracy(self, X, y, sample_weight)
        return super().score(*in_memory(X, y=y, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def _check_shared_parameters(self) -> None:
        if self.prevalence is not None:
            check_fraction("prevalence", self.prevalence)
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        check_flag("warm_start", self.warm_start)
        check_execution(self.n_jobs, self.verbose)

    def _prevalence_shift(self, training: Training) -> float:
        """Return what moves the rare class's log-odds to the population's scale."""
        if self.prevalence is None:
            return 0.0
        majority, events = training.totals
        return float(logit(self.prevalence) - np.log(events / majority))

    def _fit_one_class(self, training: Training) -> Self:
        """Fit rows of which one class has no weight, as in a bag without events.

        The constant is ``prevalence``, or Jeffreys' estimate: half a row of each class.
        """
        self.classes_, self.n_iter_ = training.classes, np.array([0])
        self.rare_class_ = training.classes[training.rare]
        rows = training.totals if training.whole_weights else training.counts
        rate = self.prevalence or (rows[1] + 0.5) / (rows.sum() + 1)
        self._store_constant(training, float(logit(rate)))
        absent = training.classes.tolist()[training.rare ^ bool(training.totals[1])]
        message = (
            f"Every row of the class {absent!r} has a weight of zero, so the model is "
            "a constant."
        )
        warnings.warn(message, SeparationWarning, stacklevel=4)
        return self

    def _warm_theta(self, training: Training, prefix: str = "") -> Array | None:
        """Return the last fit's intercept and slopes on the raw columns, if they suit.

        They are those of the rare class's log-odds in the sample. Call this before
        ``{prefix}coef_`` and ``{prefix}intercept_`` are replaced.
        """
        coef = getattr(self, f"{prefix}coef_", np.empty(0))
        if not self.warm_start or coef.shape != (1, training.rows.n_columns):
            return None
        theta = np.append(getattr(self, f"{prefix}intercept_"), coef)
        theta *= 1 if training.rare else -1
        theta[0] -= self._prevalence_shift(training)
        return theta

    def _control(self, tol: float, event_weight: float) -> Control:
        """Return the solver's settings, with ``tol`` in standard deviations."""
        progress = Progress(f"{type(self).__name__}.fit", self.verbose)
        report = progress.report_iteration if self.verbose else None
        return Control(tol, self.max_iter, np.sqrt(event_weight), report)
