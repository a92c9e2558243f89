"""The scikit-learn estimator of the limit."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._base.classifier import RareEventClassifier
from .._base.state import atomic
from .._inference.inference import Inference
from .._inference.profiles.diverging import diverging_terms
from .._inference.storage import export_inference, restore_inference
from .._linalg.factor import MAX_MATRIX_WIDTH
from .._typing import Array
from .._validation.features import known_names
from .._validation.limits import check_interval_width, check_size
from .._validation.parameters import (
    check_choice,
    check_flag,
    check_positive,
)
from .._validation.training import Training, open_training
from .curves import CurveMethods
from .importance import importances
from .messages import explain, no_limit_error
from .penalized import BANDED_WIDTH, MODERATE_WIDTH
from .problem import Outcome, Problem
from .questions import QuestionMethods
from .regime import choose_fit
from .results import diagnose, diagnose_constant, infer, log_likelihood


class OwenLimitLogisticRegression(QuestionMethods, CurveMethods):
    """Logistic regression in the limit of an infinitely large majority class.

    With ``n`` events of mean ``m`` and majority rows ``x_i``, the slopes β* minimise::

        n * log(sum_i exp(coef @ (x_i - m))) + ||coef||**2 / (2 * C)

    and the intercept makes the majority's odds sum to ``n``. Where the majority is not
    as good as infinite, ordinary logistic regression is fitted. Where either would
    overfit, a tuned ridge predicts in its place, with a warning. A fitted model holds
    no training rows. Read more in :ref:`limit`.

    Parameters
    ----------
    formula : str, default=None
        The terms, such as ``"site * treated + bs(age, df=4)"``; see :ref:`formulas`. By
        default every column is a term, and one of text or categories is a factor.
    smooth : bool, default=False
        Whether to give each variable a penalised curve, and to search for pairs that
        interact. The penalty is then tuned, unless ``C`` is set; see :ref:`smooth`.
    C : float or "auto", default=np.inf
        Inverse strength of a ridge penalty on the slopes, as in
        :class:`~sklearn.linear_model.LogisticRegression`. ``"auto"`` chooses one by
        leave-one-out, whatever the columns' units; see :ref:`tuning`.
    regime : {"auto", "limit", "finite"}, default="auto"
        ``"limit"`` insists on the limit, and raises if there is none. ``"finite"`` is
        ordinary logistic regression wherever the data allow one.
    offset : str or int, default=None
        The name or position of a column of ``X`` whose slope is fixed at 1.
    firth : bool, default=False
        Whether to make Firth's fit, whose slopes are always finite. The intercept is
        then refitted, so that the mean probability is the event rate.
    intervals : "auto" or bool, default="auto"
        Whether ``fit`` prepares covariances, intervals and tables: ``"auto"`` does up
        to 300 terms (1,000 smooth ones), and True up to 2,500.
    prevalence : float, default=None
        The rare class's rate in the population, if the sample's differs from it.
    rare_label : label, default=None
        The rare class. By default, the class of smaller total weight. With
        ``prevalence`` or ``offset``, see :ref:`which_class`.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        Whether weights count repeated rows or undo unequal sampling. ``"auto"`` reads
        fractions as sampling weights. It fits whole numbers as counts, but gives no
        intervals unless they are all 0 or 1.
    tol : float, default=1e-8
        The gap allowed between the tilted majority's mean and the events' mean, in
        standard deviations.
    max_iter : int, default=100
        The most iterations of any one solve.
    warm_start : bool, default=False
        Whether to start from the previous fit. Results do not depend on it.
    n_jobs : int, default=None
        Threads that share the rows during ``fit``. None takes as many as BLAS may
        use, which joblib lowers inside its workers. Results do not depend on it.
    verbose : int, default=0
        If positive, print the progress of ``fit``.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_terms)
        Slopes of the log-odds of ``classes_[1]``.
    intercept_ : ndarray of shape (1,)
        The intercept of those log-odds.
    limit_coef_ : ndarray of shape (1, n_terms) or None
        β*, whichever fit ``coef_`` holds. None if it does not exist or was not sought,
        as it is not under a penalty or at ``regime="finite"``.
    C_ : float
        The ``C`` of the fit. One that leave-one-out chose is in the prior's units.
    log_likelihood_ : float
        The ordinary log-likelihood of the training rows, before ``prevalence``. If
        terms diverge, or the defaults chose a ridge, it is the most that can be had
        without a penalty, so that likelihood-ratio tests hold.
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    rare_class_ : label
        The class that was taken as the events.
    regime_ : {"limit", "finite"}
        The fit that was made.
    diagnostics_ : dict
        Why, and how far the limit can be trusted; see :ref:`diagnostics`.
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
    ('limit', array([[1.1]]), array([[0.9, 1.3]]))
    """

    _schema = "owen"
    _inference_: Inference | None
    limit_coef_: Array | None
    _private = (*RareEventClassifier._private, "_inference_", "_settings_")

    def __init__(
        self,
        *,
        formula: str | None = None,
        smooth: bool = False,
        C: float | str = np.inf,
        regime: str = "auto",
        offset: str | int | None = None,
        firth: bool = False,
        intervals: str | bool = "auto",
        prevalence: float | None = None,
        rare_label: Any = None,
        weight_type: str = "auto",
        tol: float = 1e-8,
        max_iter: int = 100,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.formula = formula
        self.smooth = smooth
        self.C = C
        self.regime = regime
        self.offset = offset
        self.firth = firth
        self.intervals = intervals
        self.prevalence = prevalence
        self.rare_label = rare_label
        self.weight_type = weight_type
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit the slopes and prepare their intervals.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The features, in any units. Memory-mapped and Dask data are read in blocks.
        y : array-like of shape (n_rows,)
            Labels of two classes.
        sample_weight : array-like of shape (n_rows,), default=None
            Non-negative weights, read as ``weight_type`` says.
        groups : array-like of shape (n_rows,), default=None
            Clusters within which rows may be dependent, such as customers or sites.
            Intervals allow for them, and leave-one-out leaves each out whole.

        Returns
        -------
        self
            The fitted model. If ``fit`` fails, the model is left as it was.
        """
        self._check_parameters()
        # Overflow is a status of the solver's, and never the caller's concern.
        with (
            open_training(self, X, y, sample_weight, groups) as training,
            np.errstate(all="ignore"),
        ):
            if not training.totals.all():
                return self._fit_one_class(training)
            problem, scale = self._pose(training)
            outcome = choose_fit(problem)
            if outcome is None:
                raise no_limit_error()
            likelihood = outcome.likelihood
            diverging = diverging_terms(
                likelihood.data.rows.coordinates, likelihood.directions
            )
            self._store(training, problem, outcome, scale)
            self.diagnostics_ = diagnose(training, outcome, diverging)
        weights = "frequency" if problem.data.frequency else "sampling"
        self.diagnostics_["weights"] = None if sample_weight is None else weights
        names = known_names(self) if self._design_ is None else self.term_names_
        if warning := explain(problem, outcome, diverging, names):
            warnings.warn(warning, stacklevel=3)
        return self

    def _check_parameters(self) -> None:
        self._check_shared_parameters()
        check_positive("C", self.C, infinity=True, other="auto")
        check_choice("regime", self.regime, ("auto", "limit", "finite"))
        check_choice("weight_type", self.weight_type, ("auto", "frequency", "sampling"))
        check_flag("firth", self.firth)
        check_flag("intervals", self.intervals, other="auto")
        if self.firth and (self._C != np.inf or self.regime == "limit"):
            rival = "regime='limit'" if self.regime == "limit" else f"C={self.C!r}"
            rival = "smooth=True" if self.smooth else rival
            raise ValueError(
                f"firth=True contradicts {rival}: Firth's fit is the ordinary one, "
                "with no penalty but its own. Set only one of them."
            )

    @property
    def _C(self) -> Any:
        return "auto" if self.smooth and self.C == np.inf else self.C

    def _has_ambiguous_weights(self, training: Training) -> bool:
        # Whole numbers are all 0 or 1 if they sum to the number that are not zero.
        repeats = training.totals.sum() >= training.counts.sum() + 0.5
        return bool(self.weight_type == "auto" and training.whole_weights and repeats)

    def _pose(self, training: Training) -> tuple[Problem, float]:
        """Return the problem, and the factor by which it multiplies the weights."""
        width = training.rows.n_columns
        if self.firth:
            check_size(
                width, MAX_MATRIX_WIDTH, "columns for firth=True", "Use C='auto'."
            )
        intervals = (
            width <= (BANDED_WIDTH if self.smooth else MODERATE_WIDTH)
            if self.intervals == "auto"
            else bool(self.intervals)
        )
        if intervals:
            check_interval_width(width)
        frequency = self.weight_type == "frequency" or (
            self.weight_type == "auto" and training.whole_weights
        )
        # Sampling weights have no scale of their own: make them count effective events.
        scale = 1.0 if frequency else training.totals[1] / training.squared_weights[1]
        data = training.describe(weight_scale=scale, frequency=frequency)
        intervals = intervals and not self._has_ambiguous_weights(training)
        control = self._control(self.tol, data.totals[1])
        return Problem(
            data,
            self.regime,
            self._C if isinstance(self._C, str) else self._C / scale,
            bool(self.firth),
            intervals,
            replace(
                control, needs_hessian=intervals or self.firth or self._C == "auto"
            ),
            self._warm_theta(training),
            self._design_,
        ), scale

    def _store(
        self, training: Training, problem: Problem, outcome: Outcome, scale: float
    ) -> None:
        sign, shift = 1 if training.rare else -1, self._prevalence_shift(training)
        self._inference_ = None
        if problem.intervals:
            self._inference_ = infer(
                problem, outcome, None if self.prevalence is None else shift, sign
            )
        theta = self._rebased(outcome.parameters)
        theta[0] += shift
        theta = sign * theta + 0.0
        self.classes_ = training.classes
        self.rare_class_ = training.classes[training.rare]
        self.coef_, self.intercept_ = theta[None, 1:], theta[:1]
        self.limit_coef_ = None
        if outcome.sought_limit and outcome.limit and outcome.limit.exists:
            self.limit_coef_ = sign * outcome.limit.fit.raw_theta[None, 1:] + 0.0
        given = not isinstance(self.C, str) and np.isfinite(self.C)
        self.C_ = float(self.C if given else outcome.C * scale)
        self.log_likelihood_ = float(log_likelihood(outcome) / scale)
        assert outcome.model.solution is not None
        self.n_iter_ = np.array([outcome.model.solution.n_iter])
        self.regime_ = outcome.model.objective.loss.name
        self._store_typical(training, problem.data)
        self._store_settings(training)
        if self._design_ is not None and self.smooth:
            self._settings_["importances"] = importances(
                self._design_, training.rows, self.coef_[0]
            )

    def _store_constant(self, training: Training, log_odds: float) -> None:
        self.coef_ = np.zeros((1, training.rows.n_columns))
        self.intercept_ = np.array([log_odds if training.rare else -log_odds])
        self.limit_coef_ = self._inference_ = None
        self.C_, self.log_likelihood_, self.regime_ = 0.0, 0.0, "finite"
        self.diagnostics_ = diagnose_constant(training)
        self._store_settings(training)

    def _store_settings(self, training: Training) -> None:
        self._settings_ = {
            "C": self._C,
            "prevalence": self.prevalence,
            "firth": bool(self.firth),
            "intervals": self.intervals,
            "ambiguous_weights": self._has_ambiguous_weights(training),
        }

    def _export(self) -> dict[str, Any]:
        inference = self._inference_ and export_inference(self._inference_)
        return super()._export() | {"inference": inference, "settings": self._settings_}

    def _restore(self, saved: dict[str, Any]) -> None:
        super()._restore(saved)
        self._settings_ = saved["settings"]
        self._inference_ = saved["inference"] and restore_inference(saved["inference"])

    @property
    def _linear_part(self) -> tuple[Array, float]:
        return self.coef_[0], self.intercept_[0]

    def _log_odds(self, X: Any) -> Array:
        return self._linear_scores(X)
