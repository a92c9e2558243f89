"""The Sample Minimax Predictor by its definition, around any classifier."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, assert_all_finite, check_array, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.lazy import GatheredScoreMixin
from .._base.progress import Progress
from .._base.state import SavedEstimator, atomic
from .._dask.pairing import in_memory
from .._typing import Array
from .._validation.labels import read_labels
from .._validation.parameters import check_execution
from .._validation.training import require_target
from .._validation.weights import check_weights
from .joining import append_row, take_row


class SampleMinimaxMetaClassifier(
    GatheredScoreMixin, MetaEstimatorMixin, ClassifierMixin, SavedEstimator
):
    """The Sample Minimax Predictor around any probabilistic classifier or pipeline.

    For each row to be scored and each class, the estimator is refitted with that row
    added under that class. A class's probability is proportional to its own refit's
    probability of it. Read more in :ref:`other_predictors`.

    It cannot know an estimator's penalty, so it leaves out the factor
    ``exp(-penalty / (n + 1))`` that :class:`SampleMinimaxClassifier` includes.

    .. warning::
       A fitted or saved model **contains a copy of its training rows**.

    Parameters
    ----------
    estimator : classifier
        It needs ``predict_proba``. If it is random, fix its ``random_state``.
    n_jobs : int, default=None
        Workers that share the refits, in joblib's sense: None is 1.
    verbose : int, default=0
        If positive, print the progress of scoring.

    Attributes
    ----------
    estimator_ : classifier
        The fit with no added row.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns seen in ``fit``, if ``X`` had columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    Examples
    --------
    Around class frequencies, it gives Laplace's rule.

    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn_imbalance_logit import SampleMinimaxMetaClassifier
    >>> model = SampleMinimaxMetaClassifier(DummyClassifier())
    >>> model.fit([[0]] * 7, list("aaaabbc")).predict_proba([[0]])
    array([[0.5, 0.3, 0.2]])
    """

    _schema = "meta"
    _private = ("_training_",)

    def __init__(
        self, estimator: Any, *, n_jobs: int | None = None, verbose: int = 0
    ) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the estimator once, and keep a copy of the rows for the refits.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of str}
            Whatever the estimator takes, with one row an observation.
        y : array-like of shape (n_rows,)
            Labels of any number of classes.
        sample_weight : array-like of shape (n_rows,), default=None
            Weights for the estimator, or for a pipeline's last step. A row to be
            scored is added at weight 1.

        Returns
        -------
        self
            The fitted model. If ``fit`` fails, the model is left as it was.
        """
        check_execution(self.n_jobs, self.verbose)
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError(
                "The 'estimator' parameter must be a classifier with predict_proba. "
                f"Got {self.estimator!r}."
            )
        require_target(self, y)
        X, y, sample_weight = in_memory(X, y=y, sample_weight=sample_weight)
        X = self._read(X, reset=True)
        y = read_labels(y, X.shape[0])
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        weight = check_weights(sample_weight, len(y))
        self._training_ = copy.deepcopy((X, y, weight))
        self.estimator_ = _fit_clone(self.estimator, *copy.deepcopy(self._training_))
        self.classes_ = self.estimator_.classes_
        return self

    def _read(self, X: Any, *, reset: bool) -> Any:
        """Return rows that can be joined to others. The estimator judges the values."""
        if not hasattr(X, "columns"):
            X = X.to_numpy() if hasattr(X, "to_frame") else X
            table = reset or hasattr(self, "n_features_in_")
            X = check_array(
                X,
                accept_sparse="csr",
                # A list may mix numbers with text, and text differs widely in length.
                dtype=object if _holds_text(X) else None,
                ensure_all_finite=False,
                ensure_2d=table and not (reset and _holds_text(X)),
                allow_nd=True,
            )
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _own_probabilities(self, X: Any) -> Array:
        """Return, for each row and class, that refit's probability of that class."""
        check_is_fitted(self)
        check_execution(self.n_jobs, self.verbose)
        X = self._read(*in_memory(X), reset=False)
        n_rows, refit = X.shape[0], delayed(_refit)
        progress = Progress(f"{type(self).__name__} scoring", self.verbose)
        scores = np.empty((n_rows, len(self.classes_)))
        with Parallel(self.n_jobs) as parallel:
            for part in progress.rounds(n_rows, effective_n_jobs(self.n_jobs)):
                rows = range(n_rows)[part]
                scores[part] = parallel(
                    refit(self.estimator_, *self._training_, take_row(X, i))
                    for i in rows
                )
                progress.report(rows.stop, n_rows, f"{rows.stop:,} of {n_rows:,} rows")
        return scores

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, by one refit a class and row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of str}
            The rows to score, laid out as in ``fit``.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns are in the order of ``classes_``.
        """
        scores = self._own_probabilities(X)
        # If every refit rules its own label out, nothing tells the classes apart.
        scores[~scores.any(axis=1)] = 1
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """Return the most probable class.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of str}
            The rows to score, laid out as in ``fit``.

        Returns
        -------
        ndarray of shape (n_rows,)
            One label a row.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def excess_risk_bound(self, X: Any) -> float:
        """Return the mean log of SMP's normaliser.

        It bounds the expected excess log loss only if the estimator maximises an
        unpenalised likelihood.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of str}
            Fresh rows from the training distribution. No labels are needed.

        Returns
        -------
        float
            In nats per row.
        """
        return float(np.log(self._own_probabilities(X).sum(axis=1)).mean())

    def _export(self) -> dict[str, Any]:
        return dict(zip(("X", "y", "weight"), self._training_, strict=True))

    def _restore(self, saved: dict[str, Any]) -> None:
        self._training_ = saved["X"], saved["y"], saved["weight"]

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.classifier_tags = copy.copy(inner.classifier_tags or tags.classifier_tags)
        tags.classifier_tags.multi_label = False
        return tags


def _holds_text(X: Any) -> bool:
    """Say whether rows hold text or mappings, which must stay objects."""
    if isinstance(X, list | tuple):
        return any(map(_holds_text, X[:1] if X and np.iterable(X[0]) else X))
    return isinstance(X, str | Mapping) or (
        isinstance(X, np.ndarray) and X.dtype.kind in "OUT"
    )


def _fit_clone(estimator: Any, X: Any, y: Array, weight: Array | None) -> Any:
    if weight is None:
        return clone(estimator).fit(X, y)
    name, last = "", estimator
    while isinstance(last, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = f"{name}{last.steps[-1][0]}__", last[-1]
    return clone(estimator).fit(X, y, **{f"{name}sample_weight": weight})


def _refit(estimator: Any, X: Any, y: Array, weight: Array | None, row: Any) -> Array:
    weight = None if weight is None else np.append(weight, 1)
    scores = np.empty(len(estimator.classes_))
    for k, label in enumerate(estimator.classes_):
        # An estimator may overwrite what it is given, so each gets rows of its own.
        enlarged = append_row(X, row)
        added = copy.deepcopy(take_row(enlarged, len(y)))
        refit = _fit_clone(estimator, enlarged, np.append(y, label), weight)
        scores[k] = refit.predict_proba(added)[0, k]
    return scores
