"""The logistic Sample Minimax Predictor, as a scikit-learn classifier."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit
from sklearn.exceptions import ConvergenceWarning

from ..._base.classifier import RareEventClassifier
from ..._base.lazy import score_lazily
from ..._base.progress import Progress
from ..._base.state import atomic, public
from ..._data.pieces import is_lazy
from ..._data.threads import block_threads
from ..._glm.newton import Status
from ..._linalg.factor import MAX_MATRIX_WIDTH
from ..._typing import Array, Matrix
from ..._validation.features import check_queries
from ..._validation.limits import check_size
from ..._validation.parameters import check_flag, check_positive
from ..._validation.training import Training, open_training
from .model import BASE_TOL, build_model, largest_row_norm
from .problem import Problem, copy_rows
from .refits import Refits
from .scoring import score_rows


@public
class SampleMinimaxClassifier(RareEventClassifier):
    """The Sample Minimax Predictor (SMP) for logistic regression.

    For each row to be scored, the model is refitted twice, with that row added under
    each label. A label's probability is proportional to::

        (its refit's probability of it) * exp(-(its refit's penalty) / (n + 1))

    where ``n`` is the total training weight, and a fit minimises the summed log loss
    plus the penalty ``||coef||**2 / (2 * C)``. Read more in :ref:`minimax`.

    .. warning::
       A fitted or saved model **contains a copy of its training rows**. Protect it
       as you would the data.

    Parameters
    ----------
    C : float or "theory", default=1.0
        Inverse strength of the ridge penalty, as in
        :class:`~sklearn.linear_model.LogisticRegression`. ``np.inf`` is no penalty,
        and is exact on separated data. ``"theory"`` is the heavy penalty for which
        the risk bound is proved; it also penalises the intercept.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    prevalence : float, default=None
        The rare class's rate in the population, if the sample's differs from it.
    rare_label : label, default=None
        The class that ``prevalence`` speaks of. By default, that of smaller weight.
        On a nearly even sample, see :ref:`which_class`.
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
    base_coef_ : ndarray of shape (1, n_features)
        Slopes of the fit with no added row, for the log-odds of ``classes_[1]``.
        Where ``C=np.inf`` leaves no finite fit, they are those of a weak prior.
    base_intercept_ : ndarray of shape (1,)
        That fit's intercept, corrected for ``prevalence``.
    C_ : float
        The value of ``C`` that was used.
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
    _private = ("_problem_", "_model_")

    def __init__(
        self,
        *,
        C: float | str = 1.0,
        fit_intercept: bool = True,
        prevalence: float | None = None,
        rare_label: Any = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.prevalence = prevalence
        self.rare_label = rare_label
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the base model, and keep a copy of the rows for the refits.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The features. The penalty acts on them as given, so scale them first.
        y : array-like of shape (n_rows,)
            Labels of two classes.
        sample_weight : array-like of shape (n_rows,), default=None
            Non-negative weights. A row to be scored is added at weight 1, so they
            should be on the scale of a count of rows.

        Returns
        -------
        self
            The fitted model. If ``fit`` fails, the model is left as it was.
        """
        self._check_shared_parameters()
        check_positive("C", self.C, infinity=True, other="theory")
        check_flag("fit_intercept", self.fit_intercept)
        with open_training(self, X, y, sample_weight, keeps_rows=True) as training:
            self._problem_ = self._pose(training)
            control = self._control(BASE_TOL, min(training.totals.min(), 1e4))
            self._model_, solution, theta = build_model(
                self._problem_, training.rows.threads, control
            )
        self.classes_ = training.classes
        self.rare_class_ = training.classes[training.rare]
        self.base_coef_ = self._sign * theta[None, 1:]
        self.base_intercept_ = self._sign * (theta[:1] + self._problem_.log_odds_shift)
        self.n_iter_ = np.array([solution.n_iter])
        if solution.status is not Status.CONVERGED:
            message = (
                f"The base fit did not converge in max_iter={self.max_iter} "
                "iterations. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _pose(self, training: Training) -> Problem:
        intercept_precision = 0.0
        if isinstance(self.C, str):
            norm = largest_row_norm(training.rows, self.fit_intercept)
            self.C_ = 0.5 / (norm**2 or 1.0)
            intercept_precision = 1 / self.C_
        else:
            self.C_ = float(self.C)
        if np.isinf(self.C_):
            what, advice = "columns with C=np.inf", "Give a finite C."
            check_size(training.rows.n_columns, MAX_MATRIX_WIDTH, what, advice)
        training.describe()
        return Problem(
            *copy_rows(training.rows),
            1 / self.C_,
            intercept_precision if self.fit_intercept else np.inf,
            penalty_share=float(1 / (training.totals.sum() + 1)),
            log_odds_shift=self._prevalence_shift(training),
        )

    def _export(self) -> dict[str, Any]:
        return vars(self._problem_)

    def _restore(self, saved: dict[str, Any]) -> None:
        self._problem_ = Problem(**saved)
        with block_threads(None) as threads:
            self._model_ = build_model(self._problem_, threads)[0]

    @property
    def _sign(self) -> int:
        """What turns the log-odds of an event into those of ``classes_[1]``."""
        return 1 if self.rare_class_ == self.classes_[1] else -1

    def _from_refits(
        self, X: Matrix, read: Callable[[Refits], Array], *shape: int
    ) -> Array:
        """Refit for every row, and collect what ``read`` makes of each batch."""
        self._check_shared_parameters()
        result, failures = np.empty((X.shape[0], *shape)), 0
        progress = Progress(f"{type(self).__name__} scoring", self.verbose)
        for batch, refits in score_rows(
            self._model_, X, self.tol, self.max_iter, self.n_jobs, progress
        ):
            result[batch] = read(refits)
            failures += refits.failures
        if failures:
            message = (
                f"{failures} refits did not converge in max_iter={self.max_iter} "
                "iterations, so their rows may be outside tol. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return result

    def _log_odds(self, X: Matrix) -> Array:
        odds = self._from_refits(X, lambda refits: _log_scores(refits) @ [-1.0, 1.0])
        return self._sign * (odds + self._problem_.log_odds_shift)

    def predict_proba_bounds(self, X: Any) -> Array:
        """Return each refit's probability of ``classes_[1]``.

        The gap between them shows how far one label could sway the fit at that row.
        It is no confidence interval.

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
        margins = self._from_refits(check_queries(self, X), lambda fit: fit.margin, 2)
        odds = margins * [-1, 1] + self._problem_.log_odds_shift
        return expit(self._sign * odds[:, :: self._sign])

    def excess_risk_bound(self, X: Any) -> float:
        """Estimate the bound on the excess log loss over the best penalised model.

        It is the mean log of SMP's normaliser. The bound holds in expectation over
        training samples, and promises nothing for one sample.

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
            return score_lazily(self, "_log_normalizers", X, np.empty(0))
        return self._from_refits(
            check_queries(self, X), lambda refits: np.logaddexp(*_log_scores(refits).T)
        )


def _log_scores(refits: Refits) -> Array:
    return log_expit(refits.margin) - refits.penalty
