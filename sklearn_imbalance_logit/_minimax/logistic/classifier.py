"""The logistic Sample Minimax Predictor, as a scikit-learn classifier."""

import itertools
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..._base.classifier import RareEventClassifier
from ..._base.lazy import score_lazily
from ..._base.progress import Progress
from ..._base.state import atomic
from ..._dask.pieces import is_lazy
from ..._data.blocks import Block
from ..._data.dataset import Dataset
from ..._data.threads import block_threads
from ..._glm.leave_one_out import left_out
from ..._glm.newton import Control, Status
from ..._glm.tuning import TunedFit, tune
from ..._linalg.factor import MAX_MATRIX_WIDTH
from ..._typing import Array
from ..._validation.features import warn_of_doubtful
from ..._validation.limits import check_size
from ..._validation.parameters import check_flag, check_positive
from ..._validation.training import Training, open_training
from .calibration import Calibration, calibrate
from .model import BASE_TOL, Fitted, fit_model, load_model
from .problem import Problem, copy_rows, largest_row_norm
from .refits import Refits, Request
from .scoring import score_rows


class SampleMinimaxClassifier(RareEventClassifier):
    """The Sample Minimax Predictor (SMP) for logistic regression, calibrated.

    For each row to be scored, the model is refitted twice, with that row added under
    each label. A label's probability is proportional to::

        (its refit's probability of it) * exp(-(its refit's penalty) / (n + 1))

    where ``n`` is the total training weight, and a fit minimises the summed log loss
    plus the penalty ``||coef||**2 / (2 * C)``.

    That rule overstates a rare event. So by default the row is added at the weight
    ``caution_``, and ``shift_`` is added to the log-odds, both chosen by leave-one-out.
    ``calibrate=False`` is the paper's rule exactly, and the only one that its risk
    bound covers. Read more in :ref:`minimax`.

    .. warning::
       A fitted or saved model **contains a copy of its training rows**. Protect it
       as you would the data.

    Parameters
    ----------
    formula : str, default=None
        The terms, such as ``"site * treated + bs(age, df=4)"``; see :ref:`formulas`. By
        default every column is a term, and one of text or categories is a factor.
    smooth : bool, default=False
        Whether to give each variable a penalised curve, and to search for pairs that
        interact. The penalty is then tuned, unless ``C`` is set; see :ref:`smooth`.
    C : float, "auto" or "theory", default="default"
        Inverse strength of the ridge penalty, as in
        :class:`~sklearn.linear_model.LogisticRegression`. ``"auto"`` chooses it by
        leave-one-out, and needs no scaler. ``np.inf`` is no penalty, and is exact on
        separated data. ``"theory"`` is the heavy penalty for which the risk bound is
        proved; it also penalises the intercept. The default is 1, or ``"auto"`` with
        ``smooth=True``.
    calibrate : bool or "auto", default="auto"
        Whether to choose ``caution_`` and ``shift_``. ``"auto"`` does, except at
        ``C="theory"`` and ``C=np.inf``, which are the paper's own two predictors.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    offset : str or int, default=None
        The name or position of a column whose slope, in the rare class's log-odds, is
        held at 1. Keep that column away from any scaler.
    prevalence : float, default=None
        The rare class's rate in the population, if the sample's differs from it.
    rare_label : label, default=None
        The class that ``prevalence`` and ``offset`` speak of; see :ref:`which_class`.
    warm_start : bool, default=False
        Whether ``fit`` starts from the last fit. That changes only its speed.
    tol : float, default=1e-4
        The error allowed in each row's log-odds.
    max_iter : int, default=100
        The most iterations of any one fit or refit.
    n_jobs : int, default=None
        Workers that share the rows. None takes as many threads as BLAS may use,
        which joblib lowers inside its workers. Results do not depend on it.
    verbose : int, default=0
        If positive, print the progress of fitting and scoring.

    Attributes
    ----------
    base_coef_ : ndarray of shape (1, n_terms)
        Slopes of the fit with no added row, for the log-odds of ``classes_[1]``.
        Where ``C=np.inf`` leaves no finite fit, they are those of a weak prior.
    base_intercept_ : ndarray of shape (1,)
        That fit's intercept, corrected for ``prevalence``.
    C_ : float
        The value of ``C`` that was used. Under ``"auto"`` it is for columns in the
        prior's units: the range of a two-valued column, and about two standard
        deviations of any other.
    caution_ : float
        The weight at which a row to be scored is added; 1 without calibration.
    shift_ : float
        What calibration adds to the log-odds of ``classes_[1]``; 0 without it.
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    rare_class_ : label
        The class that was taken as the rare one.
    n_iter_ : ndarray of shape (1,)
        Iterations of the fit with no added row.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    Examples
    --------
    Separated data give moderate probabilities, even without a penalty.

    >>> import numpy as np
    >>> from sklearn_imbalance_logit import SampleMinimaxClassifier
    >>> model = SampleMinimaxClassifier(C=np.inf)
    >>> model = model.fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    >>> model.predict_proba([[0], [1], [3], [100]])[:, 1].round(3)
    array([0.5  , 0.667, 0.748, 0.508])
    """

    _schema = "minimax"
    _private = (*RareEventClassifier._private, "_problem_", "_model_")
    _remainder = "(refits)"

    def __init__(
        self,
        *,
        formula: str | None = None,
        smooth: bool = False,
        C: float | str = "default",
        calibrate: bool | str = "auto",
        fit_intercept: bool = True,
        offset: str | int | None = None,
        prevalence: float | None = None,
        rare_label: Any = None,
        warm_start: bool = False,
        tol: float = 1e-4,
        max_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.formula = formula
        self.smooth = smooth
        self.C = C
        self.calibrate = calibrate
        self.fit_intercept = fit_intercept
        self.offset = offset
        self.prevalence = prevalence
        self.rare_label = rare_label
        self.warm_start = warm_start
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit the base model, and keep a copy of the rows for the refits.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The features. Unless ``C="auto"``, the penalty acts on them as given, so
            scale them first.
        y : array-like of shape (n_rows,)
            Labels of two classes.
        sample_weight : array-like of shape (n_rows,), default=None
            Non-negative weights. Whole numbers count repeated rows. Under calibration,
            any others may have any scale, as ``caution_`` follows the events' mean.
        groups : array-like of shape (n_rows,), default=None
            Clusters of rows that are much alike, such as those of one customer.
            ``C="auto"`` and calibration leave each out whole.

        Returns
        -------
        self
            The fitted model. If ``fit`` fails, the model is left as it was.
        """
        self._check_parameters()
        with open_training(
            self, X, y, sample_weight, groups, keeps_rows=True
        ) as training:
            if not training.totals.all():
                return self._fit_one_class(training)
            data = training.describe(
                center=self.fit_intercept, frequency=training.whole_weights
            )
            control = self._control(BASE_TOL, training.totals.min())
            marked = data.for_leaving_out(data.rows) if self._calibrates else data.rows
            rows = copy_rows(marked)
            problem, n_iter = self._pose(training, data, rows, control)
            threads = training.rows.threads
            fitted = fit_model(problem, threads, control, rows.groups, rows.leaving)
            self._store(training, data, problem, fitted)
        self.n_iter_ = np.array([max(n_iter, fitted.solution.n_iter)])
        if fitted.solution.status is not Status.CONVERGED:
            message = (
                f"The base fit did not converge in max_iter={self.max_iter} "
                "iterations. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        warn_of_doubtful(self, fitted.doubtful)
        return self

    def _check_parameters(self) -> None:
        self._check_shared_parameters()
        check_positive("C", self._C, infinity=True, other=("auto", "theory"))
        check_flag("calibrate", self.calibrate, other="auto")
        check_flag("fit_intercept", self.fit_intercept)

    @property
    def _C(self) -> Any:
        return (
            ("auto" if self.smooth else 1.0)
            if isinstance(self.C, str) and self.C == "default"
            else self.C
        )

    @property
    def _calibrates(self) -> bool:
        if self.calibrate == "auto":
            return self._C not in ("theory", np.inf)
        return bool(self.calibrate)

    def _pose(
        self, training: Training, data: Dataset, rows: Block, control: Control
    ) -> tuple[Problem, int]:
        """Set ``C_``. Return the problem, and the iterations of any fit that took."""
        start, n_iter = self._warm_theta(training, "base_"), 0
        offset = None if training.offset is None else training.offset - 1
        precision: Array | float
        imputation = None
        if self._C == "auto":
            tuned = self._tune(data, control, start)
            self.C_, precision = 1 / tuned.precision, tuned.objective.slope_precisions
            start = tuned.data.rows.coordinates.raw(tuned.solution.theta)
            imputation = tuned.imputed.rows.coordinates.mixing
            n_iter = tuned.solution.n_iter
        elif self._C == "theory":
            norm = largest_row_norm(training.rows, offset, self.fit_intercept)
            self.C_ = 0.5 / (norm**2 or 1.0)
            precision = 1 / self.C_
        else:
            self.C_ = float(self._C)
            precision = 1 / self.C_
        if np.isinf(self.C_):
            what, advice = "columns with C=np.inf", "Give a finite C."
            check_size(training.rows.n_columns, MAX_MATRIX_WIDTH, what, advice)
        on_intercept = 1 / self.C_ if self._C == "theory" else 0.0
        on_intercept = on_intercept if self.fit_intercept else np.inf
        kept = rows.raw, rows.is_event, rows.weight
        problem = Problem(*kept, precision, on_intercept, offset, start)
        return replace(problem, imputation=imputation), n_iter

    def _tune(self, data: Dataset, control: Control, start: Array | None) -> TunedFit:
        free = None if self.fit_intercept else data.candidates[1:]
        start = None if start is None else data.rows.coordinates.from_raw(start)
        return tune(data, control, free=free, start=start, factor=False)

    def _store_constant(self, training: Training, log_odds: float) -> None:
        """Hold every slope at zero, on two rows of no features that add nothing."""
        width = training.rows.n_columns
        rows = sparse.csr_array((2, width)), np.array([False, True]), None
        fitted = Problem(*rows, np.full(width, np.inf), np.inf, log_odds_shift=log_odds)
        self._load(fitted)
        self.C_, self.caution_, self.shift_ = 0.0, 1.0, 0.0
        self.base_coef_ = np.zeros((1, width))
        self.base_intercept_ = np.array([self._sign * log_odds])

    def _store(
        self, training: Training, data: Dataset, problem: Problem, fitted: Fitted
    ) -> None:
        """Calibrate the fit if that is asked for, and set the other attributes."""
        unit, calibration = 1.0, Calibration(1.0, 0.0)
        if self._calibrates:
            units = data.unit_weights
            left = left_out(fitted.objective, fitted.solution, training.whole_weights)
            calibration = calibrate(fitted.model, fitted.objective.rows, left, units)
            # Unless weights are counts, a typical event counts as one row.
            unit = 1.0 if training.whole_weights else float(units[1])
        prevalence_shift = self._prevalence_shift(training)
        self._model_ = fitted.model
        self._problem_ = replace(
            problem,
            start=fitted.start,
            added_weight=calibration.weight,
            penalty_share=float(1 / (training.totals.sum() + unit)),
            log_odds_shift=calibration.shift + prevalence_shift,
        )
        self.classes_ = training.classes
        self.rare_class_ = training.classes[training.rare]
        theta = self._rebased(fitted.model.coordinates.raw(fitted.solution.theta))
        self.base_coef_ = self._sign * theta[None, 1:]
        self.base_intercept_ = self._sign * (theta[:1] + prevalence_shift)
        self.caution_ = calibration.weight
        self.shift_ = self._sign * calibration.shift + 0.0
        self._store_typical(training, data)

    @property
    def _linear_part(self) -> tuple[Array, float]:
        return self.base_coef_[0], self.base_intercept_[0]

    def _export(self) -> dict[str, Any]:
        return super()._export() | vars(self._problem_)

    def _restore(self, saved: dict[str, Any]) -> None:
        super()._restore(saved)
        self._load(Problem(**{each.name: saved[each.name] for each in fields(Problem)}))

    def _load(self, problem: Problem) -> None:
        self._problem_ = problem
        with block_threads(None) as threads:
            self._model_ = load_model(self._problem_, threads)

    @property
    def _sign(self) -> int:
        """What turns the log-odds of an event into those of ``classes_[1]``."""
        return 1 if self.rare_class_ == self.classes_[1] else -1

    def _from_refits(
        self, X: Any, read: Callable[[Refits], Array], **changes: Any
    ) -> Array:
        """Refit for every row, and collect what ``read`` makes of each batch."""
        batches = self._term_batches(X)
        first = next(batches)
        self._check_shared_parameters()
        problem = self._problem_
        request = Request(
            problem.added_weight, problem.penalty_share, self.tol, self.max_iter
        )
        progress = Progress(f"{type(self).__name__} scoring", self.verbose)
        results = [
            score_rows(
                self._model_,
                rows,
                request._replace(**changes),
                read,
                self.n_jobs,
                progress,
            )
            for rows in itertools.chain([first], batches)
        ]
        if failures := sum(count for _, count in results):
            message = (
                f"{failures} refits did not converge in max_iter={self.max_iter} "
                "iterations, so their rows may be outside tol. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return np.concatenate([result for result, _ in results])

    def _log_odds(self, X: Any) -> Array:
        odds = self._from_refits(X, Refits.log_odds)
        odds += self._problem_.log_odds_shift
        return self._sign * odds

    def predict_proba_bounds(self, X: Any) -> Array:
        """Return each refit's probability of ``classes_[1]``.

        The gap between them shows how far one label could sway the fit at that row.
        It is no confidence interval. Both have the shifts of ``predict_proba``, for
        calibration and ``prevalence``.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The rows to score. Dask input gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            With the row added as ``classes_[0]`` (the lower), and as ``classes_[1]``.
        """
        if is_lazy(X):
            return score_lazily(self, "predict_proba_bounds", X, np.empty((0, 2)))
        odds = self._from_refits(X, Refits.scores, for_margins=True)
        odds += self._problem_.log_odds_shift
        return expit(self._sign * odds[:, :: self._sign])

    def excess_risk_bound(self, X: Any) -> float:
        """Estimate the bound on the excess log loss over the best penalised model.

        It is the mean log of SMP's normaliser. The bound holds in expectation over
        training samples, and promises nothing for one sample.

        It is a bound for the paper's rule, ``calibrate=False``, and is found with
        that rule's refits even if this model is calibrated.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            Fresh rows from the training distribution. No labels are needed.

        Returns
        -------
        float
            In nats per row.
        """
        return float(self._log_normalizers(X).mean())

    def _log_normalizers(self, X: Any) -> Array:
        if is_lazy(X):
            return score_lazily(
                self, "_log_normalizers", X, np.empty(0), in_order=False
            )
        check_is_fitted(self)
        share = 1 / (self._problem_.total_weight + 1)
        return self._from_refits(
            X, Refits.log_normalizers, weight=1.0, penalty_share=share
        )
