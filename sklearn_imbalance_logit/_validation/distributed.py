"""Checks of each piece of a Dask collection, which run on the workers."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._data.blocks import Block
from .._data.rows import cut
from .dtypes import numeric_values
from .groups import read_groups
from .labels import Tally, read_labels, tally
from .weights import read_weights


def tally_piece(y: Any, weight: Any) -> Tally:
    """Count one piece's labels."""
    return tally(read_labels(y, len(y)), read_weights(weight, len(y)))


def read_piece(
    rare_class: Any, X: Any, y: Any, weight: Any, groups: Any
) -> list[Block]:
    """Validate one piece of the training data, and cut it into blocks."""
    if X.shape[0]:
        X = check_array(
            numeric_values(X),
            accept_sparse="csr",
            ensure_all_finite=False,
            input_name="X",
        )
    elif not hasattr(X, "nnz"):
        X = np.empty(X.shape)
    is_event = read_labels(y, X.shape[0]) == rare_class
    groups = read_groups(groups, X.shape[0], in_pieces=True)
    return cut(X, is_event, read_weights(weight, X.shape[0]), groups)
