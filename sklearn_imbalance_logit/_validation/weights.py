"""Validation of sample weights."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._typing import Array

ALL_ZERO = "Every sample weight is zero: at least one weight must be positive."


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Return float64 weights, one a row. The result may be the caller's own array."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_min_samples=0,
        input_name="sample_weight",
    )
    if weight.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weight.shape}, but X has {n_rows} rows: "
            f"expected ({n_rows},)."
        )
    if (weight < 0).any():
        raise ValueError(
            "Negative values in sample_weight are not allowed. "
            f"The smallest is {weight.min():g}."
        )
    return weight


def check_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Read the weights of a whole data set, which must not all be zero."""
    weight = read_weights(sample_weight, n_rows)
    if weight is not None and not weight.any():
        raise ValueError(ALL_ZERO)
    return weight


def are_whole(weight: Array) -> bool:
    """Say whether weights are whole numbers, to within the rounding of float32."""
    rounding = np.minimum(4 * float(np.finfo(np.float32).eps) * weight, 1e-3)
    return bool((np.abs(weight - np.rint(weight)) <= rounding).all())
