"""Validation of the feature matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted, validate_data

from .._typing import Matrix
from .limits import check_width


def check_training(estimator: Any, X: Any) -> Matrix:
    """Validate the layout of rows to be fitted. Their values are checked in blocks."""
    if _is_plain(X):
        estimator.n_features_in_ = X.shape[1]
    else:
        X = validate_data(estimator, X, accept_sparse="csr", ensure_all_finite=False)
    check_width(X.shape[1])
    return X


def _is_plain(X: Any) -> bool:
    """Say whether scikit-learn's slower checks would pass the layout unchanged."""
    return type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size > 0


def check_queries(estimator: Any, X: Any) -> Matrix:
    """Validate rows to be scored, as a dense array of any numeric type, or CSR."""
    # Anything that is not plainly right falls through to the full check and its errors.
    if (
        _is_plain(X)
        and X.size <= 4096
        and X.shape[1] == getattr(estimator, "n_features_in_", None)
        and not hasattr(estimator, "feature_names_in_")
        and np.isfinite(X).all()
    ):
        return X
    check_is_fitted(estimator)
    X = validate_data(estimator, X, reset=False, accept_sparse="csr")
    return sparse.csr_array(X) if sparse.issparse(X) else X


def row_batches(n_rows: int, row_bytes: float, most: int) -> Iterator[slice]:
    """Cut rows into batches of at most ``most`` that fit in ``working_memory``."""
    affordable = int(get_config()["working_memory"] * 2**20 // row_bytes)
    size = max(1, min(most, affordable))
    return (slice(start, start + size) for start in range(0, n_rows, size))


def name_features(estimator: Any, names: Any = None) -> list[str]:
    """Return the given names, or those seen in ``fit``, or x0, x1 and so on."""
    width = estimator.n_features_in_
    if names is None:
        names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        return [f"x{column}" for column in range(width)]
    if isinstance(names, str) or len(names) != width:
        raise ValueError(f"feature_names must hold {width} names, one for each column.")
    return [str(name) for name in names]
