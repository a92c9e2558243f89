"""Checks of each piece of rows, which run where the pieces are."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._dask.tasks import reduce_pieces
from .._data.blocks import Block
from .._data.rows import add, cut
from .._design.design import Design
from .._design.dtypes import numeric_values
from .._design.learning import Plan
from .._design.smooth import Labelled
from .._design.table import Levels, join_tables
from .features import has_gaps
from .frames import blocks_in_turn, read_planned
from .groups import read_groups
from .labels import Tally, read_labels, tally
from .weights import read_weights

# A design learns its medians and knots from at most about this many values.
_SURVEYED_VALUES = 2**24
# A numeric column with no more values than this may be a factor, inside ``C()``.
_FEW_VALUES = 1000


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


def survey(plan: Plan, counted: Tally, rare: int, pieces: list[list[Any]]) -> Labelled:
    """Gather evenly spaced rows of Dask data, and one of each level and extreme."""
    stride = counted.n_rows * len(plan.variables) // _SURVEYED_VALUES + 1
    task = partial(_survey_piece, plan, counted.classes[rare], stride)
    tables, *marks = zip(*reduce_pieces(task, add, *pieces), strict=True)
    is_event, weight, groups = (
        None if each[0] is None else np.concatenate(each) for each in marks
    )
    assert is_event is not None
    return Labelled(
        join_tables(list(tables)), is_event, weight, groups, counted.whole_weights
    )


def _survey_piece(
    plan: Plan, rare_class: Any, stride: int, X: Any, y: Any, weight: Any, groups: Any
) -> list[tuple]:
    n_rows, table = X.shape[0], read_planned(plan, X)
    weight, counted = read_weights(weight, n_rows), np.zeros(n_rows)
    weight = np.ones(n_rows) if weight is None else weight
    present = np.flatnonzero(weight)
    for column in table.values() if stride > 1 and len(present) else ():
        values = column.codes if isinstance(column, Levels) else column
        first = present[np.unique(values[present], return_index=True)[1]]
        few = isinstance(column, Levels) or len(first) <= _FEW_VALUES
        counted[first if few else first[[0, -2, -1]]] = 1
    counted[present[::stride]] = stride
    is_event, groups = (
        read_labels(y, n_rows) == rare_class,
        read_groups(groups, n_rows, in_pieces=True),
    )
    kept = Labelled(table, is_event, weight * counted, groups, False).take(counted > 0)
    return [(kept.table, kept.is_event, kept.weight, kept.groups)]
