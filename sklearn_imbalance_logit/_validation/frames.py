"""Whether X needs a ``Design``, and the reading of its variables."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._data.rows import add
from .._data.tasks import reduce_pieces
from .._design.design import Design
from .._design.dtypes import column_names, is_table, other_than_numbers
from .._design.learning import Plan, learn_design, plan_design
from .._design.table import Levels, Table, join_tables, read_table, take_rows
from .._text import list_names
from .._typing import Array
from .features import find_offset, known_names, name_variables
from .limits import check_width
from .weights import read_weights

# A design learns its medians and knots from at most about this many rows of Dask data.
_SURVEYED_VALUES = 2**24
# A numeric column with no more values than this may be a factor, inside ``C()``.
_FEW_VALUES = 1000


def wants_design(estimator: Any, X: Any) -> bool:
    """Say whether the settings, or the types of X's columns, call for one."""
    return estimator.formula is not None or bool(other_than_numbers(X))


def plan_for(estimator: Any, X: Any) -> Plan:
    """Plan the terms of a frame or an array whose names the estimator has noted."""
    names, offset = name_variables(estimator), find_offset(estimator, estimator.offset)
    return plan_design(
        X,
        names,
        estimator.formula,
        None if offset is None else names[offset],
        estimator._is_tuned,
        getattr(estimator, "fit_intercept", True),
    )


def as_columns(X: Any) -> Any:
    """Return a table as it is, and anything else as a dense array."""
    if sparse.issparse(X):
        raise TypeError(
            "Sparse input is not supported with a formula or smooth=True, nor by a "
            "model that was fitted on factors or missing values. Pass dense data."
        )
    return X if is_table(X) else check_array(X, ensure_all_finite=False, input_name="X")


def read_planned(plan: Plan | Design, X: Any) -> Table:
    """Read the variables from where they were in ``fit``."""
    return read_table(X, plan.variables, [each.position for each in plan.variables])


def read_queries(estimator: Any, design: Design, X: Any) -> Table:
    """Validate rows to be scored by a model that has a design."""
    X, known = as_columns(X), known_names(estimator)
    if not X.shape[0]:
        raise ValueError("X has 0 rows, while a minimum of 1 is required.")
    names = column_names(X) if is_table(X) and known is not None else None
    if names is not None and design.by_name:
        wanted = [variable.name for variable in design.variables]
        if absent := [name for name in wanted if name not in names]:
            raise ValueError(f"X lacks {list_names(absent)}, which the formula uses.")
        return read_table(X, design.variables, list(map(names.index, wanted)))
    if known is None or names != known.tolist():
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return read_planned(design, X)


def learned(plan: Plan, table: Table, weight: Array | None) -> Design:
    """Learn a design, and refuse one that is too wide."""
    design = learn_design(plan, table, weight)
    check_width(design.width)
    return design


def survey(
    plan: Plan, n_rows: int, pieces: list[Any], weights: list[Any]
) -> tuple[Table, Array]:
    """Gather evenly spaced rows of Dask data, and one of each level and extreme."""
    stride = n_rows * len(plan.variables) // _SURVEYED_VALUES + 1
    found = reduce_pieces(partial(_survey_piece, plan, stride), add, pieces, weights)
    tables, kept = zip(*found, strict=True)
    return join_tables(list(tables)), np.concatenate(kept)


def _survey_piece(
    plan: Plan, stride: int, X: Any, weight: Any
) -> list[tuple[Table, Array]]:
    weight = read_weights(weight, X.shape[0])
    weight = np.ones(X.shape[0]) if weight is None else weight
    table = take_rows(read_planned(plan, X), weight > 0)
    weight = weight[weight > 0]
    counted = np.zeros(len(weight))
    for column in table.values() if stride > 1 and len(weight) else ():
        values = column.codes if isinstance(column, Levels) else column
        first = np.unique(values, return_index=True)[1]
        few = isinstance(column, Levels) or len(first) <= _FEW_VALUES
        counted[first if few else first[[0, -2, -1]]] = 1
    counted[::stride] = stride
    return [(take_rows(table, counted > 0), (weight * counted)[counted > 0])]
