"""Validation of the feature matrix."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted, validate_data

from .._design.design import missing_error
from .._design.dtypes import numeric_values
from .._text import list_names
from .._typing import Array, Matrix
from .limits import check_width

# Up to this many values, a mask is quicker than a sum. Beyond, it would cost memory.
_SMALL = 2**18


def check_training(estimator: Any, X: Any) -> Matrix:
    """Validate the layout of rows to be fitted. Their values are checked in blocks."""
    values = numeric_values(X)
    if not _is_plain(values):
        values = validate_data(
            estimator, X, accept_sparse="csr", ensure_all_finite=False
        )
    elif values is X:
        estimator.n_features_in_ = X.shape[1]
    else:
        validate_data(estimator, X, skip_check_array=True)
    check_width(values.shape[1])
    return values


def _is_plain(X: Any) -> bool:
    """Say whether scikit-learn's slower checks would pass the layout unchanged."""
    return (
        type(X) is np.ndarray and X.dtype.kind in "biuf" and X.ndim == 2 and X.size > 0
    )


def check_queries(estimator: Any, X: Any, fill: Array | None = None) -> Matrix:
    """Validate rows to be scored, as a dense array of any numeric type, or CSR.

    ``fill`` stands in for each column's missing values, in dense rows.
    """
    values = numeric_values(X)
    # Anything that is not plainly right falls through to the full check and its errors.
    if _is_plain(values) and _has_fitted_columns(estimator, X) and _is_finite(values):
        return values
    check_is_fitted(estimator)
    X = validate_data(
        estimator, X, reset=False, accept_sparse="csr", ensure_all_finite=False
    )
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    if fill is not None and not sparse.issparse(X) and not _is_finite(X):
        X = np.where(np.isnan(X), fill, X)
    if not get_config()["assume_finite"]:
        require_finite(X, type(estimator).__name__, known_names(estimator))
    return X


def known_names(estimator: Any) -> Array | None:
    """Return the names of the columns seen in ``fit``, if they had any."""
    return getattr(estimator, "feature_names_in_", None)


def require_finite(X: Matrix, estimator_name: str, names: Array | None) -> None:
    """Refuse NaN and infinity, and say which columns hold them."""
    values = X.data if sparse.issparse(X) else X
    if _is_finite(values) or not (wrong := ~np.isfinite(values)).any():
        return
    gaps = np.isnan(values)
    wrong = gaps if gaps.any() else wrong
    columns, counts = np.unique(
        X.indices[wrong] if sparse.issparse(X) else wrong.nonzero()[1],
        return_counts=True,
    )
    named = (columns if names is None else np.asarray(names)[columns]).tolist()
    if gaps.any():
        raise missing_error(dict(zip(named, counts, strict=True)))
    raise ValueError(
        f"Input X contains infinity, which {estimator_name} does not accept. Not every "
        f"value is finite in column{'s' * (len(columns) > 1)} {list_names(named)}. The "
        "logarithm of zero is a common cause."
    )


def has_gaps(X: Any) -> bool:
    """Say whether dense numbers hold NaN."""
    return isinstance(X, np.ndarray) and not _is_finite(X) and bool(np.isnan(X).any())


def _has_fitted_columns(estimator: Any, X: Any) -> bool:
    names = known_names(estimator)
    if isinstance(X, np.ndarray):
        return names is None and X.shape[1] == getattr(
            estimator, "n_features_in_", None
        )
    return names is not None and X.columns.tolist() == names.tolist()


def _is_finite(X: Array) -> bool:
    if X.size <= _SMALL:
        return bool(np.isfinite(X).all())
    with np.errstate(all="ignore"):
        return bool(np.isfinite(X.sum()))


def row_batches(n_rows: int, row_bytes: float, most: int) -> Iterator[slice]:
    """Cut rows into batches of at most ``most`` that fit in ``working_memory``."""
    affordable = int(get_config()["working_memory"] * 2**20 // row_bytes)
    size = max(1, min(most, affordable))
    return (slice(start, start + size) for start in range(0, n_rows, size))


def name_variables(estimator: Any) -> list[str]:
    """Return the names of X's columns in ``fit``, or x0, x1 and so on."""
    if (names := known_names(estimator)) is None:
        return [f"x{column}" for column in range(estimator.n_features_in_)]
    return names.tolist()


def name_terms(estimator: Any, names: Any = None) -> list[str]:
    """Return the given names, or else the model's own, one for each slope."""
    design = getattr(estimator, "_design_", None)
    own = name_variables(estimator) if design is None else design.names
    if names is None:
        return own
    if design is not None and list(names) == name_variables(estimator):
        return own
    if isinstance(names, str) or len(names) != len(own):
        raise ValueError(
            f"feature_names must hold {len(own)} names, one for each column."
        )
    return [str(name) for name in names]


def warn_of_doubtful(estimator: Any, columns: Array) -> None:
    """Name the columns of which a fit could not tell whether they are redundant."""
    if len(columns):
        names = name_terms(estimator)
        message = (
            f"Columns {[names[column] for column in columns]} differ from a "
            "combination of the others by little more than rounding, so it cannot be "
            "told whether they are redundant. Drop them, or centre and scale the "
            "columns from which they were made."
        )
        warnings.warn(message, UserWarning, stacklevel=4)


def find_offset(estimator: Any, offset: Any) -> int | None:
    """Return the position of the column that the ``offset`` parameter names."""
    if offset is None:
        return None
    width = estimator.n_features_in_
    if isinstance(offset, str):
        names = list(getattr(estimator, "feature_names_in_", ()))
        if offset in names:
            return names.index(offset)
        advice = (
            f"Its columns start {names[:5]}."
            if names
            else "X has no column names: pass a data frame, or give a position if "
            "nothing selects or reorders the columns, as RFE and bagging do."
        )
        raise ValueError(f"offset={offset!r} is not a column of X. {advice}")
    if not isinstance(offset, Integral) or isinstance(offset, bool):
        raise ValueError(
            "The 'offset' parameter must be None, or the name or position of one "
            f"column of X. Got {offset!r}."
        )
    if not -width <= int(offset) < width:
        raise ValueError(
            f"offset={offset} is out of range for the {width} columns of X."
        )
    return int(offset) % width
