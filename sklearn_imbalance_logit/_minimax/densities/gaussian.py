"""The Sample Minimax Predictor for the mean of a Gaussian."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._base.state import atomic
from ..._dask.pairing import in_memory
from ..._design.dtypes import check_numeric
from ..._linalg.factor import Cholesky
from ..._linalg.matrices import row_dots
from ..._linalg.rank import independent, null_components, null_vectors
from ..._typing import Array
from ..._validation.covariance import read_covariance
from ..._validation.features import row_batches
from ..._validation.limits import MAX_REGRESSION_RANK, check_size
from ..._validation.weights import check_weights
from .density import Density


class SampleMinimaxGaussian(Density):
    """The Sample Minimax Predictor for a Gaussian of unknown mean.

    It is the normal distribution at the sample mean, with the covariance widened by
    ``(1 + 1/n)**2``. Read more in :ref:`other_predictors`.

    Parameters
    ----------
    covariance : float or array-like, default=None
        One variance, a variance for each column, or a matrix. By default it is
        estimated, which the risk bound does not cover. If an estimate is singular, the
        density lives on the rows' span and is zero elsewhere.

    Attributes
    ----------
    location_ : ndarray of shape (n_features,)
        The sample mean.
    covariance_ : ndarray of shape (n_features, n_features)
        The predictive covariance, already widened.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    Examples
    --------
    >>> from sklearn_imbalance_logit import SampleMinimaxGaussian
    >>> model = SampleMinimaxGaussian(covariance=1).fit([[0], [1], [2], [5]])
    >>> model.location_, model.covariance_
    (array([2.]), array([[1.5625]]))
    """

    _schema = "gaussian"
    _private = ("_bound_", "_whitener_", "_null_directions_", "_peak_")

    def __init__(self, *, covariance: Any = None) -> None:
        self.covariance = covariance

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mean and, unless it is given, the covariance.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The observations.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted model.
        """
        X, sample_weight = in_memory(X, sample_weight=sample_weight)
        check_numeric(X)
        X = validate_data(self, X, dtype=np.float64)
        check_size(X.shape[1], MAX_REGRESSION_RANK, "columns", "Use fewer columns.")
        weight = check_weights(sample_weight, len(X))
        weight = np.ones(len(X)) if weight is None else weight
        total, origin = weight.sum(), X[weight.argmax()]
        # Measured from one of the rows, a constant column is exactly zero.
        centered = X - origin
        mean = weight @ centered / total
        if self.covariance is None:
            centered -= mean
            covariance = _sample_covariance(centered, weight)
        else:
            covariance = read_covariance(self.covariance, X.shape[1], "covariance")
        self.location_ = origin + mean
        self.covariance_ = (1 + 1 / total) ** 2 * covariance
        self._factor(self.covariance_)
        self._bound_ = self._whitener_.shape[1] * float(np.log1p(1 / total))
        return self

    def _restore(self, saved: dict[str, Any]) -> None:
        super()._restore(saved)
        self._factor(self.covariance_)

    def _factor(self, covariance: Array) -> None:
        columns = np.arange(len(covariance))
        kept = independent(covariance, columns)
        self._whitener_ = Cholesky(covariance, kept).whitener
        self._null_directions_ = null_vectors(
            covariance, kept, np.setdiff1d(columns, kept)
        )
        # On a span, the other columns stretch the volume that the kept ones measure.
        stretch = np.linalg.slogdet(self._null_directions_.T @ self._null_directions_)[
            1
        ]
        precision = np.log(self._whitener_[kept].diagonal()).sum()
        self._peak_ = float(precision - (len(kept) * np.log(2 * np.pi) + stretch) / 2)

    def score_samples(self, X: Any) -> Array:
        """Return the log-density of each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_rows,)
            In nats.
        """
        check_is_fitted(self)
        check_numeric(X)
        X = validate_data(self, X, reset=False)
        distances, null = np.empty(len(X)), self._null_directions_
        deviation = np.sqrt(self.covariance_.diagonal())
        for batch in row_batches(len(X), 32 * X.shape[1], 4096):
            centered = X[batch] - self.location_
            white = centered @ self._whitener_
            distances[batch] = row_dots(white, white)
            if null.size:
                # Measured from a deviation away, a row at the mean has some rounding.
                outside = null_components(centered + deviation, null, deviation)
                distances[batch][outside.any(axis=1)] = np.inf
        return self._peak_ - distances / 2

    def _draw(self, n_samples: int, random: np.random.RandomState) -> Array:
        root = self.covariance_ @ self._whitener_
        return self.location_ + random.normal(size=(n_samples, root.shape[1])) @ root.T


def _sample_covariance(centered: Array, weight: Array) -> Array:
    """Return the unbiased estimate. This overwrites ``centered``."""
    total = weight.sum()
    counted = (weight == np.rint(weight)).all()
    freedom = total - (1 if counted else weight @ weight / total)
    if not freedom > 0:
        raise ValueError(
            "A covariance cannot be estimated from 1 sample. Give covariance."
        )
    centered *= np.sqrt(weight)[:, None]
    return centered.T @ centered / freedom
