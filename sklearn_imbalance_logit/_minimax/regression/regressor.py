"""The Gaussian linear Sample Minimax Predictor, as a scikit-learn regressor."""

from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array

from ..._base.lazy import GatheredScoreMixin
from ..._base.state import SavedEstimator, atomic
from ..._dask.pairing import in_memory
from ..._data.coordinates import Coordinates
from ..._data.rows import LocalRows, cut
from ..._data.subspace import Subspace, find_subspace
from ..._data.threads import block_threads
from ..._linalg.matrices import shrunk
from ..._linalg.precision import HALF_PRECISION
from ..._typing import Array, Map, Matrix
from ..._validation.features import (
    check_queries,
    check_training,
    known_names,
    row_batches,
    warn_of_doubtful,
)
from ..._validation.labels import read_labels
from ..._validation.limits import LARGEST_QUERY, MAX_REGRESSION_RANK, check_size
from ..._validation.parameters import check_flag, check_fraction, check_positive
from ..._validation.training import check_values, require_target
from ..._validation.weights import check_weights
from .least_squares import LeastSquares, Predictive, Regression, fit_least_squares

_BATCH_VALUES = 2**16
# On smaller matrices, NumPy's and SciPy's BLAS threads get in each other's way.
_THREADED_BLAS_RANK = 1000


class SampleMinimaxRegressor(GatheredScoreMixin, RegressorMixin, SavedEstimator):
    """The Sample Minimax Predictor for the Gaussian linear model, plain or ridge.

    It predicts a normal distribution whose width grows with a row's leverage. Without
    a penalty, its mean is that of least squares and its standard deviation is
    ``noise_std * (1 + leverage)``. Read more in :ref:`other_predictors`.

    With more columns than rows, a fitted or saved model contains its training rows.

    Parameters
    ----------
    alpha : float, default=1.0
        Strength of the penalty on the slopes, as in
        :class:`~sklearn.linear_model.Ridge`. It may be 0.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is not penalised.
    noise_std : float, default=None
        The noise's standard deviation. By default it is estimated from the
        residuals, which the risk bound does not cover.

    Attributes
    ----------
    base_coef_ : ndarray of shape (n_features,)
        Slopes of the ridge fit with no added row.
    base_intercept_ : float
        That fit's intercept.
    noise_std_ : float
        The noise that was given or estimated. NaN if the fit leaves no residual
        degree of freedom, and then only the mean can be predicted.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    Examples
    --------
    >>> from sklearn_imbalance_logit import SampleMinimaxRegressor
    >>> model = SampleMinimaxRegressor(alpha=0, noise_std=1)
    >>> model = model.fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[1.5], [6.5]], return_std=True)
    (array([ 4., 14.]), array([1.25, 6.25]))
    """

    _schema = "regressor"
    _private = ("_fit_",)

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        noise_std: float | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.noise_std = noise_std

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the ridge model, and keep what its refits need.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The features. The penalty acts on them as given.
        y : array-like of shape (n_rows,)
            The targets.
        sample_weight : array-like of shape (n_rows,), default=None
            Non-negative weights. A row to be scored is added at weight 1, so they
            should be on the scale of a count of rows.

        Returns
        -------
        self
            The fitted model. If ``fit`` fails, the model is left as it was.
        """
        check_positive("alpha", self.alpha, zero=True)
        check_flag("fit_intercept", self.fit_intercept)
        if self.noise_std is not None:
            check_positive("noise_std", self.noise_std)
        require_target(self, y)
        X, y, sample_weight = in_memory(X, y=y, sample_weight=sample_weight)
        X = check_training(self, X)
        y = _read_targets(y, X.shape[0])
        weight = check_weights(sample_weight, len(y))
        large = min(X.shape) > _THREADED_BLAS_RANK
        with nullcontext(map) if large else block_threads(None) as threads:
            regression = self._fit_rows(X, y, weight, threads)
        self.noise_std_ = self.noise_std or _estimate_noise(regression, weight)
        subspace, doubtful = self._fit_.coordinates.subspace, regression.doubtful
        if subspace is None or subspace.basis is None:
            used = None if subspace is None else subspace.used
            warn_of_doubtful(self, doubtful if used is None else used[doubtful])
        return self

    def _fit_rows(
        self, X: Matrix, y: Array, weight: Array | None, threads: Map
    ) -> Regression:
        rows = LocalRows(cut(X, weight=weight), threads)
        name, names = type(self).__name__, known_names(self)
        rows.reduce(lambda block: check_values(block, name, names))
        precision, held = np.full(X.shape[1], float(self.alpha)), np.arange(0)
        subspace, X = find_subspace(X, weight, precision, held, MAX_REGRESSION_RANK)
        advice = (
            f"More columns need fewer than {MAX_REGRESSION_RANK:,} rows. "
            "Hash the columns into fewer."
        )
        check_size(X.shape[1], MAX_REGRESSION_RANK + 1, "columns in use", advice)
        if subspace is not None:
            rows = LocalRows(cut(X, weight=weight), threads)
        regression = fit_least_squares(rows, y, self.alpha, bool(self.fit_intercept))
        coordinates = replace(regression.fit.coordinates, subspace=subspace)
        self._fit_ = replace(regression.fit, coordinates=coordinates)
        theta = coordinates.raw(self._fit_.theta)
        self.base_coef_, self.base_intercept_ = theta[1:], float(theta[0])
        return regression

    def _export(self) -> dict[str, Any]:
        saved = asdict(self._fit_)
        if (parts := saved["coordinates"].pop("subspace")) is None:
            return saved | {"columns": None, "span": None}
        columns = {"used": parts["used"], "width": parts["width"]}
        span = {"rows": parts["basis"], "mixing": parts["mixing"]}
        return saved | {
            "columns": None if parts["used"] is None else columns,
            "span": None if parts["basis"] is None else span,
        }

    def _restore(self, saved: dict[str, Any]) -> None:
        columns, span, subspace = saved.pop("columns"), saved.pop("span"), None
        if columns or span:
            subspace = Subspace(**columns or {"width": self.n_features_in_})
        if subspace and span:
            subspace = replace(subspace, basis=span["rows"], mixing=span["mixing"])
        coordinates = Coordinates(**saved.pop("coordinates"), subspace=subspace)
        self._fit_ = LeastSquares(coordinates, **saved)

    def _predictive(self, X: Any) -> Predictive:
        X = check_queries(self, X)
        fit = self._fit_

        @np.errstate(over="ignore")
        def score(batch: slice) -> Predictive:
            rows, size = shrunk(X[batch], LARGEST_QUERY)
            mean, inflation, penalty = fit.predictive(rows)
            # Far out, a penalty makes the deviation grow as the row, not as its square.
            inflation *= size if fit.penalty_share else np.square(size)
            return Predictive(mean * size, inflation, penalty)

        most = max(_BATCH_VALUES // len(fit.theta), 512)
        batches = list(row_batches(X.shape[0], 64 * len(fit.theta), most))
        if len(batches) == 1:
            return score(batches[0])
        with block_threads(None) as threads:
            parts = list(threads(score, batches))
        return Predictive(*map(np.concatenate, zip(*parts, strict=True)))

    def _noise(self) -> float:
        if not self.noise_std_ > 0:
            raise ValueError(
                "The fit leaves no residuals from which to estimate the noise. "
                "Give noise_std, or a larger alpha."
            )
        return self.noise_std_

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the mean of each row's predictive distribution.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to score.
        return_std : bool, default=False
            Whether to return the standard deviations too.

        Returns
        -------
        mean : ndarray of shape (n_rows,)
            The predictions.
        std : ndarray of shape (n_rows,)
            Only with ``return_std``. At ``alpha=0`` it is infinite for a row outside
            the training rows' span.
        """
        mean, inflation, _ = self._predictive(X)
        return (mean, self._noise() * inflation) if return_std else mean

    def predict_interval(self, X: Any, confidence_level: float = 0.95) -> Array:
        """Return the central interval of each row's predictive distribution.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to score.
        confidence_level : float, default=0.95
            The probability that the interval holds.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Lower and upper ends.
        """
        check_fraction("confidence_level", confidence_level)
        mean, std = self.predict(X, return_std=True)
        half_width = -ndtri((1 - confidence_level) / 2) * std
        return np.column_stack([mean - half_width, mean + half_width])

    def log_density(self, X: Any, y: Any) -> Array:
        """Return the log of each row's predictive density at its target.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to score.
        y : array-like of shape (n_rows,)
            Their targets.

        Returns
        -------
        ndarray of shape (n_rows,)
            In nats.
        """
        mean, std = self.predict(X, return_std=True)
        residual = (_read_targets(y, len(mean)) - mean) / std
        return -np.log(std) - (residual**2 + np.log(2 * np.pi)) / 2

    def excess_risk_bound(self, X: Any) -> float:
        """Estimate the bound on the excess log loss over the best penalised model.

        It is the mean log of SMP's normaliser, which is ``1 + leverage`` at
        ``alpha=0``. The bound holds in expectation over training samples.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            Fresh rows from the training distribution. No targets are needed.

        Returns
        -------
        float
            In nats per row.
        """
        _, inflation, penalty = self._predictive(X)
        cost = penalty.mean() / (2 * self._noise() ** 2) if penalty.any() else 0
        return float(np.log(inflation).mean() - cost)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _read_targets(y: Any, n_rows: int) -> Array:
    y = read_labels(y, n_rows)
    return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")


def _estimate_noise(regression: Regression, weight: Array | None) -> float:
    """Return the residual deviation, allowing for the degrees of freedom taken."""
    residuals, taken = regression.residuals, regression.degrees_of_freedom
    weight = np.ones(len(residuals)) if weight is None else weight
    total = weight.sum()
    counted = (weight == np.rint(weight)).all()
    count = total if counted else np.count_nonzero(weight)
    if count - taken < HALF_PRECISION * count:
        return np.nan
    return float(np.sqrt(weight @ residuals**2 / total * count / (count - taken)))
