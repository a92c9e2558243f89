"""Closed forms and checks from the theory of the limit and of SMP.

See :ref:`limit` and :ref:`minimax` for the results that they rest on.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, ndtri
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_array

from ._base.classifier import RareEventClassifier
from ._data.basis import find_basis
from ._data.blocks import Block
from ._data.columns import locate
from ._data.coordinates import Coordinates
from ._data.dataset import describe
from ._data.rows import LocalRows, cut
from ._glm.newton import Control
from ._linalg.factor import MAX_MATRIX_WIDTH, Cholesky
from ._linalg.matrices import linear_scores
from ._linalg.precision import HALF_PRECISION
from ._linalg.rank import independent
from ._owen.estimator import OwenLimitLogisticRegression
from ._owen.limit import find_limit, judge_limit
from ._typing import Array
from ._validation.covariance import read_covariance
from ._validation.features import check_queries
from ._validation.labels import mark_class, read_labels
from ._validation.limits import check_size
from ._validation.parameters import check_count, check_fraction, check_positive
from ._validation.pipelines import transform, unwrap

__all__ = [
    "effective_dimension",
    "gaussian_limit",
    "logistic_risk_bound",
    "required_majority_size",
    "surrounds",
]


def _vector(value: Any, name: str, length: int | None = None) -> Array:
    vector = np.ravel(value)
    vector = check_array(vector, ensure_2d=False, dtype=np.float64, input_name=name)
    if length not in (None, len(vector)):
        raise ValueError(f"{name} has {len(vector)} values, but {length} are expected.")
    return vector


def gaussian_limit(mean: Any, cov: Any, event_mean: Any) -> tuple[Array, Array]:
    """Return the limit's slope and asymptotic covariance for a Gaussian majority.

    Parameters
    ----------
    mean : float or array-like of shape (n_features,)
        The majority's mean.
    cov : float or array-like
        Its covariance: one variance, a variance for each column, or a matrix.
    event_mean : float or array-like of shape (n_features,)
        The events' mean.

    Returns
    -------
    slope : ndarray of shape (n_features,)
        ``inv(cov) @ (event_mean - mean)``.
    covariance : ndarray of shape (n_features, n_features)
        Divided by the number of majority rows, it is the slope's covariance with the
        events held fixed.

    Examples
    --------
    >>> from sklearn_imbalance_logit.theory import gaussian_limit
    >>> gaussian_limit(0, 1, 1)  # the covariance is 2e
    (array([1.]), array([[5.436...]]))
    """
    mean = _vector(mean, "mean")
    gap = _vector(event_mean, "event_mean", len(mean)) - mean
    cov = read_covariance(cov, len(mean), "cov")
    precision = Cholesky(cov, np.arange(len(mean))).inverse()
    slope = precision @ gap
    return slope, np.exp(gap @ slope) * (precision + np.outer(slope, slope))


def required_majority_size(
    covariance: Any, precision: Any, confidence_level: float = 0.95
) -> int:
    """Return how many majority rows pin every slope of the limit to a precision.

    The events are held fixed: more majority rows do not reduce their part of the error.

    Parameters
    ----------
    covariance : array-like or fitted model
        The asymptotic covariance for one majority row, as :func:`gaussian_limit`
        returns it. Or a fitted
        :class:`~sklearn_imbalance_logit.OwenLimitLogisticRegression`, or a pipeline
        that ends in one, whose conditional covariance is then scaled to one row.
    precision : float or array-like of shape (n_features,)
        The half-width wanted for each slope's interval.
    confidence_level : float, default=0.95
        The level of each interval.

    Returns
    -------
    int
        The number of majority rows.

    Examples
    --------
    >>> from sklearn_imbalance_logit.theory import required_majority_size
    >>> required_majority_size([[5.4366]], precision=0.05)
    8354
    """
    check_fraction("confidence_level", confidence_level)
    if isinstance(covariance, BaseEstimator):
        covariance = _unit_covariance(covariance)
    matrix = check_array(np.atleast_2d(covariance), input_name="covariance")
    if matrix.shape[0] != matrix.shape[1] or (matrix.diagonal() < 0).any():
        raise ValueError("covariance must be square, with no negative variance.")
    length = len(matrix) if np.size(precision) > 1 else 1
    precision = _vector(precision, "precision", length)
    check_positive("precision", precision.min())
    quantile = ndtri((1 - confidence_level) / 2)
    return math.ceil(quantile**2 * (matrix.diagonal() / precision**2).max())


def _unit_covariance(estimator: Any) -> Array:
    model = unwrap(estimator, OwenLimitLogisticRegression)[1]
    facts = model.diagnostics_
    if not (
        facts["limit_exists"] or (model.regime_ == "limit" and np.isfinite(model.C_))
    ):
        raise ValueError(
            "This model did not find a limit that exists, so no majority size can be "
            "read from it. See its regime_ and diagnostics_."
        )
    counted = facts["weights"] == "frequency"
    size = facts["majority_weight" if counted else "n_majority"]
    return size * model.covariance("conditional")


def surrounds(X: Any, point: Any) -> bool:
    """Say whether a point lies strictly inside the convex hull of some rows.

    The limit exists just when the majority rows surround the events' mean. If the rows
    are flat, as a full one-hot is, "inside" is meant within their own span.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_rows, n_features)
        The majority rows.
    point : float or array-like of shape (n_features,)
        The point, usually the events' mean.

    Returns
    -------
    bool
        False on the hull's edge and outside it.

    Examples
    --------
    >>> from sklearn_imbalance_logit.theory import surrounds
    >>> square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> surrounds(square, [0.5, 0.9]), surrounds(square, [0.5, 1])
    (True, False)
    """
    X = check_array(X, accept_sparse="csr", input_name="X")
    check_size(X.shape[1], MAX_MATRIX_WIDTH, "columns", "Test fewer columns.")
    event = _vector(point, "point", X.shape[1])[None]
    event = sparse.csr_array(event) if sparse.issparse(X) else event
    majority = cut(X)
    rows = LocalRows([*majority, Block(event, np.ones(1, dtype=bool))])
    counts = np.array([X.shape[0], 1])
    data = describe(rows, counts, counts * 1.0)
    basis = find_basis(data, data.candidates)
    fit = find_limit(basis, Control(tol=HALF_PRECISION, max_iter=100))
    if fit is not None and not fit.converged:
        raise ArithmeticError("The point is too near the hull's edge to tell its side.")
    return fit is not None and judge_limit(fit, False).exists


def logistic_risk_bound(
    n_rows: int, n_parameters: int, parameter_norm: float, row_norm: float
) -> float:
    """Return the bound on logistic SMP's expected excess log loss at ``C="theory"``.

    It is ``(e * n_parameters + (parameter_norm * row_norm)**2) / n_rows``, whatever
    the data's distribution. An intercept counts as a column of ones throughout.

    Parameters
    ----------
    n_rows : int
        The number of training rows.
    n_parameters : int
        The number of coefficients.
    parameter_norm : float
        The length of the coefficient vector that SMP is compared with.
    row_norm : float
        The greatest length that a row can have.

    Returns
    -------
    float
        In nats per row.

    Examples
    --------
    >>> from sklearn_imbalance_logit.theory import logistic_risk_bound
    >>> round(logistic_risk_bound(1000, 5, parameter_norm=3, row_norm=1), 4)
    0.0226
    """
    check_count("n_rows", n_rows)
    check_count("n_parameters", n_parameters)
    check_positive("parameter_norm", parameter_norm, zero=True)
    check_positive("row_norm", row_norm, zero=True)
    return (math.e * n_parameters + (parameter_norm * row_norm) ** 2) / n_rows


def effective_dimension(estimator: Any, X: Any, y: Any) -> float:
    """Return the plug-in rule's effective dimension, ``tr(inv(H) @ G)``.

    ``H`` is the loss's Hessian and ``G`` its gradients' second moment. The plug-in's
    excess risk is about this over ``2 n``. If the model is right, it is the number
    of coefficients; misspecification can make it far larger.

    Parameters
    ----------
    estimator : fitted linear model, or a pipeline that ends in one
        A binary logistic classifier, or a least-squares regressor, whose noise is
        taken to be the residuals' root mean square. For SMP, its base fit is used.
    X : {array-like, sparse matrix} of shape (n_rows, n_features)
        The rows.
    y : array-like of shape (n_rows,)
        Their labels or targets.

    Returns
    -------
    float
        Redundant columns add nothing to it.
    """
    heads, model = unwrap(estimator)
    X, ours = transform(heads, X), isinstance(model, RareEventClassifier)
    X = model._term_matrix(X) if ours else check_queries(model, X)
    check_size(X.shape[1], MAX_MATRIX_WIDTH, "columns", "Use fewer columns.")
    prefix = "base_" if hasattr(model, "base_coef_") else ""
    slopes = np.ravel(getattr(model, f"{prefix}coef_", ()))
    if len(slopes) != X.shape[1]:
        raise TypeError("estimator must be a linear model with one slope a column.")
    scores = linear_scores(X, slopes, getattr(model, f"{prefix}intercept_"))
    if is_classifier(model):
        signs = np.where(mark_class(y, len(scores), model.classes_, 1), 1, -1)
        residuals, curvature = expit(-signs * scores), expit(scores) * expit(-scores)
    else:
        residuals = read_labels(y, len(scores)) - scores
        curvature = np.full(len(scores), np.mean(residuals**2))
    intercept = getattr(model, "fit_intercept", True)
    pilot = X[:: len(scores) // 256 + 1].astype(np.float64)
    shift = locate(pilot)[0] if intercept else None

    def gram(factor: Array) -> Array:
        rows = LocalRows.of(Block(X, weight=factor, coordinates=Coordinates(shift)))
        return rows.reduce(lambda block: block.gram(block.weight))

    hessian = gram(curvature)
    kept = independent(hessian, np.arange(0 if intercept else 1, len(hessian)))
    return float(np.vdot(Cholesky(hessian, kept).inverse(), gram(residuals**2)))
