"""What the two binary classifiers share."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit, logit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._dask.pairing import in_memory
from .._dask.pieces import is_lazy
from .._data.dataset import Dataset
from .._design.design import Design, Values, export_design, restore_design
from .._glm.newton import Control
from .._linalg.matrices import linear_scores, stack
from .._typing import Array, Matrix
from .._validation.features import check_queries, name_terms
from .._validation.frames import read_queries
from .._validation.parameters import (
    check_count,
    check_execution,
    check_flag,
    check_fraction,
    check_positive,
)
from .._validation.training import Training
from ..exceptions import SeparationWarning
from .explanation import explained
from .lazy import lazy_accuracy, score_lazily
from .progress import Progress
from .state import SavedEstimator

_BOTH_CLASSES = np.array([-1.0, 1.0])
_BATCH_VALUES = 2**23


class RareEventClassifier(ClassifierMixin, SavedEstimator, metaclass=ABCMeta):
    """A binary classifier that is defined by its log-odds."""

    _private: ClassVar[tuple[str, ...]] = ("_design_", "_medians_", "_means_")
    # None for a numeric matrix, whose columns are the terms.
    _design_: Design | None
    # What stands in for such a matrix's missing values, under a tuned penalty.
    _medians_: Array | None
    # The mean of each term's column. None for a sparse matrix.
    _means_: Array | None
    formula: str | None
    smooth: bool
    C: Any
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
    # The name of the part of the log-odds that is not linear, if there is one.
    _remainder: ClassVar[str | None] = None

    @abstractmethod
    def _log_odds(self, X: Any) -> Array:
        """Validate rows in memory, and return their log-odds of ``classes_[1]``."""

    @property
    @abstractmethod
    def _linear_part(self) -> tuple[Array, float]:
        """The slopes and the intercept of the fit to the training rows."""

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
        return self._log_odds(X)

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

    def explain(self, X: Any) -> Any:
        """Return each variable's part in each row's log-odds of ``classes_[1]``.

        A part is measured from the mean training row's, and an interaction is shared
        evenly among its variables. With ``baseline_``, a row's parts sum to
        ``decision_function``. SMP has a last one, for what its refits and shift add.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to explain.

        Returns
        -------
        pandas.DataFrame or array of shape (n_rows, n_variables)
            A frame if ``X`` is a pandas frame. A model that was fitted on sparse rows
            measures parts from zero, and keeps them sparse.
        """
        check_is_fitted(self)
        return explained(self, in_memory(X)[0])

    @property
    def baseline_(self) -> float:
        """The log-odds from which :meth:`explain` measures its parts."""
        check_is_fitted(self)
        slopes, intercept = self._linear_part
        return float(intercept + (0 if self._means_ is None else self._means_ @ slopes))

    @property
    def term_names_(self) -> Array:
        """The name of each slope, such as ``age`` or ``site[T.b]``."""
        check_is_fitted(self)
        return np.array(name_terms(self), dtype=object)

    @property
    def _takes_gaps(self) -> bool:
        return bool(self.smooth) or (isinstance(self.C, str) and self.C == "auto")

    def _values(self, X: Any) -> Values:
        assert self._design_ is not None
        return self._design_.read(read_queries(self, self._design_, X))

    def _term_batches(self, X: Any) -> Iterator[Matrix]:
        """Validate rows, and yield the columns on which the slopes act."""
        if (design := getattr(self, "_design_", None)) is None:
            yield check_queries(self, X, getattr(self, "_medians_", None))
        else:
            for _, values in design.batches(self._values(X), _BATCH_VALUES):
                yield design.matrix(values)

    def _term_matrix(self, X: Any) -> Matrix:
        batches = list(self._term_batches(X))
        return batches[0] if len(batches) == 1 else stack(batches)

    def _linear_scores(self, X: Any) -> Array:
        """Validate rows, and score them by the fit to the training rows."""
        if (design := getattr(self, "_design_", None)) is None:
            X = check_queries(self, X, getattr(self, "_medians_", None))
            return linear_scores(X, *self._linear_part)
        slopes, intercept = self._linear_part
        return design.scores(self._values(X), slopes).sum(axis=0) + intercept

    def _rebased(self, theta: Array) -> Array:
        return theta if self._design_ is None else self._design_.rebased(theta)

    def _store_typical(self, training: Training, data: Dataset | None) -> None:
        """Note the typical row, once the slopes have been set."""
        self._medians_ = self._means_ = None
        if training.means is None:
            return
        # A matrix's constant column has no slope, and its mean is a training value.
        self._means_ = training.means * (
            (self._linear_part[0] != 0) | training.in_order
        )
        if self._takes_gaps and self._design_ is None and data is not None:
            self._medians_ = np.where(data.held[1:], np.nan, data.medians)

    def _export(self) -> dict[str, Any]:
        design = self._design_ and export_design(self._design_)
        return {"design": design, "medians": self._medians_, "means": self._means_}

    def _restore(self, saved: dict[str, Any]) -> None:
        self._design_ = saved["design"] and restore_design(saved["design"])
        self._medians_, self._means_ = saved["medians"], saved["means"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = self.formula is None and not self.smooth
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    def _check_shared_parameters(self) -> None:
        if self.prevalence is not None:
            check_fraction("prevalence", self.prevalence)
        check_flag("smooth", self.smooth)
        if self.smooth and self.formula is not None:
            raise ValueError(
                "smooth=True chooses its own terms, so it takes no formula. Select the "
                "columns of X, or write splines such as bs(age, df=4) in the formula."
            )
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
        self._store_typical(training, None)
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
