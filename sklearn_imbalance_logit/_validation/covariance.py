"""Validation of a covariance that the caller supplies."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._linalg.factor import Cholesky
from .._linalg.precision import THIRD_PRECISION
from .._typing import Array


def read_covariance(value: Any, width: int, name: str) -> Array:
    """Return the matrix meant by one variance, a variance a column, or a matrix."""
    given = np.atleast_1d(value)
    given = check_array(given, ensure_2d=False, dtype=np.float64, input_name=name)
    if given.shape not in ((1,), (width,), (width, width)):
        raise ValueError(
            f"{name} has shape {given.shape}, but there are {width} columns. Give one "
            f"variance, {width} variances, or a {width} x {width} matrix."
        )
    matrix = given if given.ndim == 2 else given * np.eye(width)
    deviation = np.sqrt(np.abs(matrix.diagonal()))
    if (
        np.abs(matrix - matrix.T) > THIRD_PRECISION * np.outer(deviation, deviation)
    ).any():
        raise ValueError(f"{name} must be symmetric.")
    if Cholesky(matrix, np.arange(width)).singular:
        raise ValueError(f"{name} must be positive definite.")
    return (matrix + matrix.T) / 2
