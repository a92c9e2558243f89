"""Checks of each piece of a Dask collection, which run on the workers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._data.blocks import Block
from .._data.rows import cut
from .._design.design import Design
from .._design.dtypes import numeric_values
from .features import has_gaps
from .frames import blocks_in_turn, read_planned
from .groups import read_groups
from .labels import Tally, read_labels, tally
from .weights import read_weights


def tally_piece(y: Any, weight: Any) -> Tally:
    """Count one piece's labels."""
    return tally(read_labels(y, len(y)), read_weights(weight, len(y)))


def piece_has_gaps(X: Any) -> bool:
    """Say whether a piece of numeric data holds NaN."""
    return (
        not sparse.issparse(X)
        and len(X) > 0
        and has_gaps(check_array(X, ensure_all_finite=False))
    )


def read_piece(
    design: Design | None, rare_class: Any, X: Any, y: Any, weight: Any, groups: Any
) -> Iterable[Block]:
    """Validate one piece of the training data, and cut it into blocks."""
    is_event = read_labels(y, X.shape[0]) == rare_class
    marks = (
        is_event,
        read_weights(weight, X.shape[0]),
        read_groups(groups, X.shape[0], in_pieces=True),
    )
    if design is not None and X.shape[0]:
        return blocks_in_turn(design, design.read(read_planned(design, X)), marks)
    if design is not None:
        X = (sparse.csr_array if design.is_sparse else np.empty)((0, design.width))
    elif X.shape[0]:
        X = check_array(
            numeric_values(X),
            accept_sparse="csr",
            ensure_all_finite=False,
            input_name="X",
        )
    elif not hasattr(X, "nnz"):
        X = np.empty(X.shape)
    return cut(X, *marks)
