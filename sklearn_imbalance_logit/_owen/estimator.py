"""The scikit-learn estimator of the limit."""

import warnings
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from .._base.classifier import RareEventClassifier
from .._base.lazy import score_lazily
from .._base.state import atomic, public
from .._data.dataset import Dataset
from .._data.pieces import is_lazy
from .._glm.losses import LimitLoss
from .._linalg.factor import MAX_MATRIX_WIDTH
from .._linalg.matrices import linear_scores
from .._typing import Array, Matrix
from .._validation.features import check_queries, name_features, row_batches
from .._validation.labels import position_of
from .._validation.limits import check_size
from .._validation.parameters import check_choice, check_fraction, check_positive
from .._validation.training import Training, open_training
from .divergence import Divergence, diverging_terms
from .inference import KINDS, Inference, infer
from .messages import explain, no_limit_error
from .regime import Fit, Outcome, Problem, choose_regime
from .sampling import Sampling
from .summary import Summary, describe_fit, tabulate
from .tilt import event_distance


@public
class OwenLimitLogisticRegression(RareEventClassifier):
    """Logistic regression in the limit of an infinitely large majority class.

    With ``n`` events of mean ``m`` and majority rows ``x_i``, the slopes minimise::

        n * log(sum_i exp(coef @ (x_i - m))) + ||coef||**2 / (2 * C)

    and the intercept makes the majority's odds sum to ``n``. Where the data cannot
    support that limit, ordinary logistic regression is fitted, with a warning.
    A fitted model holds no training rows. Read more in :ref:`limit`.

    Parameters
    ----------
    C : float, default=np.inf
        Inverse strength of a ridge penalty on the slopes, as in
        :class:`~sklearn.linear_model.LogisticRegression`. A finite value takes the
        place of the weak prior.
    regime : {"auto", "limit", "finite"}, default="auto"
        ``"limit"`` insists on the limit, and raises if there is none. ``"finite"`` is
        ordinary logistic regression. ``"auto"`` fits the limit when enough majority
        rows lie near the events.
    prevalence : float, default=None
        The rare class's rate in the population, if the sample's differs from it.
    rare_label : label, default=None
        The rare class. By default, the class of smaller total weight. With
        ``prevalence`` on a nearly even sample, see :ref:`which_class`.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        Whether weights count repeated rows or undo unequal sampling. ``"auto"`` reads
        whole numbers as counts.
    tol : float, default=1e-8
        The gap allowed between the tilted majority's mean and the events' mean, in
        standard deviations.
    max_iter : int, default=100
        The most iterations of any one solve.
    n_jobs : int, default=None
        Threads that share the rows during ``fit``. None takes as many as BLAS may
        use, which joblib lowers inside its workers. Results do not depend on it.
    verbose : int, default=0
        If positive, print the progress of ``fit``.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        Slopes of the log-odds of ``classes_[1]``.
    intercept_ : ndarray of shape (1,)
        The intercept of those log-odds.
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    rare_class_ : label
        The class that was taken as the events.
    regime_ : {"limit", "finite"}
        The fit that was made.
    diagnostics_ : dict
        How far the limit can be trusted; see :ref:`diagnostics`.
    n_iter_ : ndarray of shape (1,)
        Iterations of the final solve.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_imbalance_logit import OwenLimitLogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(20_000) < 100
    >>> X = rng.normal(size=(20_000, 1)) + y[:, None]  # the true slope is 1
    >>> model = OwenLimitLogisticRegression().fit(X, y)
    >>> model.regime_, model.coef_.round(2), model.conf_int().round(2)
    ('limit', array([[1.1]]), array([[0.9 , 1.31]]))
    """

    _schema = "owen"
    _private = ("_inference_", "_sign_", "_settings_")

    def __init__(
        self,
        *,
        C: float = np.inf,
        regime: str = "auto",
        prevalence: float | None = None,
        rare_label: Any = None,
        weight_type: str = "auto",
        tol: float = 1e-8,
        max_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.regime = regime
        self.prevalence = prevalence
        self.rare_label = rare_label
        self.weight_type = weight_type
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the slopes and prepare their intervals.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The features, in any units. Memory-mapped and Dask data are read in blocks.
        y : array-like of shape (n_rows,)
            Labels of two classes.
        sample_weight : array-like of shape (n_rows,), default=None
            Non-negative weights, read as ``weight_type`` says.

        Returns
        -------
        self
            The fitted model. If ``fit`` fails, the model is left as it was.
        """
        self._check_shared_parameters()
        check_positive("C", self.C, infinity=True)
        check_choice("regime", self.regime, ("auto", "limit", "finite"))
        check_choice("weight_type", self.weight_type, ("auto", "frequency", "sampling"))
        with open_training(self, X, y, sample_weight) as training:
            problem = self._pose(training)
            outcome = choose_regime(problem, self.regime)
            if outcome.fit is None:
                raise no_limit_error()
            diverging = diverging_terms(problem.data, outcome.fit)
            self._store(training, problem.data, outcome, outcome.fit)
            weights = "frequency" if problem.frequency else "sampling"
            self.diagnostics_["weights"] = None if sample_weight is None else weights
            self.diagnostics_["diverging_columns"] = diverging[diverging > 0] - 1
        warning = explain(self, outcome, outcome.fit, diverging)
        if warning:
            warnings.warn(warning, stacklevel=3)
        return self

    def _pose(self, training: Training) -> Problem:
        frequency = self.weight_type == "frequency" or (
            self.weight_type == "auto" and training.whole_weights
        )
        # Sampling weights have no scale of their own: make them count effective events.
        scale = 1.0 if frequency else training.totals[1] / training.squared_weights[1]
        data = training.describe(weight_scale=scale)
        control = self._control(self.tol, data.totals[1])
        return Problem(data, self.C / scale, frequency, control)

    def _store(
        self, training: Training, data: Dataset, outcome: Outcome, fit: Fit
    ) -> None:
        offset = self._prevalence_shift(training)
        known_rate = self.prevalence is not None
        self._inference_ = infer(data, fit, outcome.rank, offset, known_rate)
        self._sign_ = 1 if training.rare else -1
        theta = self._sign_ * data.rows.coordinates.raw(fit.solution.theta) + 0.0
        self.classes_ = training.classes
        self.rare_class_ = training.classes[training.rare]
        self.coef_ = theta[None, 1:]
        self.intercept_ = theta[:1] + self._sign_ * offset
        self.n_iter_ = np.array([fit.solution.n_iter])
        self.regime_ = (
            "limit" if isinstance(fit.objective.loss, LimitLoss) else "finite"
        )
        tilt = outcome.tilt
        self.diagnostics_: dict[str, Any] = {
            "limit_exists": outcome.limit_exists,
            "effective_majority_size": tilt.effective_size if tilt else 0.0,
            "mahalanobis_distance": event_distance(data, outcome.basis),
            "weak_prior": fit.weak_prior,
            "heavy_tailed": bool(tilt and tilt.heavy_tailed),
            "rank": outcome.rank,
            "n_events": int(training.counts[1]),
            "n_majority": int(training.counts[0]),
            "event_weight": float(training.totals[1]),
            "majority_weight": float(training.totals[0]),
        }
        self._settings_ = {"C": self.C, "prevalence": self.prevalence}

    def _export(self) -> dict[str, Any]:
        inference = self._inference_ and asdict(self._inference_)
        return {
            "inference": inference,
            "sign": self._sign_,
            "settings": self._settings_,
        }

    def _restore(self, saved: dict[str, Any]) -> None:
        self._sign_, self._settings_ = saved["sign"], saved["settings"]
        self._inference_ = None
        if fields := saved["inference"]:
            fields["sampling"] = Sampling(**fields["sampling"])
            fields["divergence"] = Divergence(**fields["divergence"])
            self._inference_ = Inference(**fields)

    def _log_odds(self, X: Matrix) -> Array:
        return linear_scores(X, self.coef_[0], self.intercept_[0])

    def _checked_inference(self, confidence_level: float, kind: str) -> Inference:
        check_is_fitted(self)
        check_fraction("confidence_level", confidence_level)
        check_choice("kind", kind, KINDS)
        advice = "Predictions still work. For intervals, refit on fewer columns."
        what = "columns for covariances and intervals"
        check_size(self.n_features_in_, MAX_MATRIX_WIDTH, what, advice)
        assert self._inference_ is not None
        return self._inference_

    def covariance(self, kind: str = "population") -> Array:
        """Return the asymptotic covariance of the slopes.

        Parameters
        ----------
        kind : {"population", "conditional"}, default="population"
            ``"population"`` counts the sampling of both classes. ``"conditional"``
            holds the events fixed, as Goldman and Zhang's theorem does.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            Zero in the rows and columns of aliased terms, which are held at zero.
        """
        inference = self._checked_inference(0.5, kind)
        return inference.sampling.covariance(kind)[1:, 1:]

    def conf_int(
        self, confidence_level: float = 0.95, kind: str = "population"
    ) -> Array:
        """Return a confidence interval for each slope.

        Parameters
        ----------
        confidence_level : float, default=0.95
            Between 0 and 1.
        kind : {"population", "conditional"}, default="population"
            ``"population"`` covers the population's slope. ``"conditional"`` covers
            the limit for these very events, and is far narrower.

        Returns
        -------
        ndarray of shape (n_features, 2)
            Lower and upper ends, in the order of ``coef_[0]``. An aliased term has
            NaN, and a diverging one is infinite on the side to which it runs.
        """
        inference = self._checked_inference(confidence_level, kind)
        intervals = inference.intervals(*inference.estimates(kind), confidence_level)[
            1:
        ]
        return self._sign_ * intervals[:, :: self._sign_]

    def predict_proba_interval(self, X: Any, confidence_level: float = 0.95) -> Array:
        """Return a confidence interval for each row's probability of ``classes_[1]``.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The rows to score. Dask input gives a lazy Dask array.
        confidence_level : float, default=0.95
            Between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Lower and upper ends. A row that a diverging term moves reaches 0 or 1.
        """
        inference = self._checked_inference(confidence_level, "population")
        if is_lazy(X):
            method, template = "predict_proba_interval", np.empty((0, 2))
            return score_lazily(self, method, X, template, confidence_level)
        X = check_queries(self, X)
        intervals = np.empty((X.shape[0], 2))
        for batch in row_batches(X.shape[0], 64 * X.shape[1], 4096):
            intervals[batch] = inference.score_intervals(X[batch], confidence_level)
        return expit(self._sign_ * intervals[:, :: self._sign_])

    def summary(
        self,
        confidence_level: float = 0.95,
        kind: str = "population",
        event: Any = None,
        *,
        feature_names: Any = None,
    ) -> Summary:
        """Return the table of coefficients, intervals, p-values and odds ratios.

        Parameters
        ----------
        confidence_level : float, default=0.95
            Between 0 and 1.
        kind : {"population", "conditional"}, default="population"
            As in :meth:`conf_int`.
        event : label, default=None
            The class whose odds are shown. By default ``classes_[1]``, as in ``coef_``.
        feature_names : array-like of str, default=None
            Names for the columns. In a pipeline, pass
            ``pipeline[:-1].get_feature_names_out()``.

        Returns
        -------
        Summary
            It prints as text, renders in a notebook, and has ``to_pandas()``.
        """
        inference = self._checked_inference(confidence_level, kind)
        shown = 1 if event is None else position_of(event, self.classes_, "event")
        sign = self._sign_ if shown else -self._sign_
        return Summary(
            describe_fit(self, self._settings_, shown, confidence_level, kind),
            ["(intercept)", *name_features(self, feature_names)],
            tabulate(inference, confidence_level, kind, sign),
        )
