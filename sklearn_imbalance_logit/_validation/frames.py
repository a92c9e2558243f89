"""Whether X needs a ``Design``, and the reading of its variables."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._data.blocks import Block
from .._data.remade_rows import RemadeRows
from .._data.rows import LocalRows, Rows, add, cut
from .._data.tasks import reduce_pieces
from .._design.design import Design
from .._design.dtypes import column_names, is_table, other_than_numbers
from .._design.learning import Plan, learn_design, plan_design
from .._design.smooth import Labelled, learn_smooth
from .._design.table import Levels, Table, join_tables, read_table
from .._linalg.matrices import slices
from .._text import list_names
from .._typing import Array, Map
from .features import find_offset, known_names, name_variables
from .groups import read_groups
from .labels import Tally, read_labels
from .limits import check_width
from .weights import read_weights

# A design learns its medians and knots from at most about this many values of Dask
# data.
_SURVEYED_VALUES = 2**24
# Smooth terms' columns are not kept past this many values, and a block holds the
# second.
_KEPT_VALUES, _BLOCK_VALUES = 2**24, 2**19
# A numeric column with no more values than this may be a factor, inside ``C()``.
_FEW_VALUES = 1000


def wants_design(estimator: Any, X: Any) -> bool:
    """Say whether the settings, or the types of X's columns, call for one."""
    return (
        estimator.formula is not None or estimator.smooth or bool(other_than_numbers(X))
    )


def plan_for(estimator: Any, X: Any) -> Plan:
    """Plan the terms of a frame or an array whose names the estimator has noted."""
    names, offset = name_variables(estimator), find_offset(estimator, estimator.offset)
    return plan_design(
        X,
        names,
        estimator.formula,
        None if offset is None else names[offset],
        estimator._takes_gaps,
        getattr(estimator, "fit_intercept", True),
        bool(estimator.smooth),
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


def learned(plan: Plan, rows: Labelled, threads: Map) -> Design:
    """Learn a design from the rows of positive weight. Refuse one too wide."""
    if rows.weight is not None and not rows.weight.all():
        rows = rows.take(rows.weight > 0)
    design = (
        learn_smooth(plan, rows, threads)
        if plan.smooth
        else learn_design(plan, rows.table, rows.weight)
    )
    check_width(design.width)
    return design


def expanded(design: Design, rows: Labelled) -> Rows:
    """Return the rows' columns: whole or, of large smooth terms, a block at a time."""
    values, n_rows = design.read(rows.table), len(rows.is_event)
    marks = rows.is_event, rows.weight, rows.groups
    if not design.smooth or n_rows * design.stored <= _KEPT_VALUES:
        return LocalRows(cut(design.matrix(values), *marks))
    parts = _parts(design, n_rows)
    return RemadeRows(
        partial(_block, design, values, marks), parts, n_rows, design.width
    )


def blocks_in_turn(
    design: Design, values: list[Array], marks: tuple
) -> Iterator[Block]:
    """Yield the columns of what was read, with its labels, weights and groups."""
    return map(partial(_block, design, values, marks), _parts(design, len(values[0])))


def _parts(design: Design, n_rows: int) -> list[slice]:
    return slices(n_rows, max(_BLOCK_VALUES // design.stored, 2048, 4 * design.width))


def _block(design: Design, values: list[Array], marks: tuple, part: slice) -> Block:
    X = design.matrix([each[part] for each in values])
    is_event, weight, groups = (None if each is None else each[part] for each in marks)
    return Block(X, is_event, weight, groups)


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
