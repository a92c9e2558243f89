"""Whether X needs a ``Design``, and the reading of its variables."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._data.blocks import Block
from .._data.rows import LocalRows, Rows, StreamedRows, cut
from .._design.design import Design
from .._design.dtypes import column_names, is_table, other_than_numbers
from .._design.learning import Plan, learn_design, plan_design
from .._design.smooth import Labelled, learn_smooth
from .._design.table import Table, read_table
from .._linalg.matrices import slices
from .._text import list_names
from .._typing import Array, Map
from .features import find_offset, known_names, name_variables
from .limits import check_width

# Smooth terms' columns are not kept past this many values, and a block holds the
# second.
_KEPT_VALUES, _BLOCK_VALUES = 2**24, 2**19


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
    read = partial(blocks_in_turn, design, values, marks)
    parts = [[part] for part in _parts(design, n_rows)]
    return StreamedRows(read, [parts], (n_rows, design.width))


def blocks_in_turn(
    design: Design, values: list[Array], marks: tuple, parts: list[slice] | None = None
) -> Iterator[Block]:
    """Yield the columns of what was read, with its labels, weights and groups."""
    for part in parts or _parts(design, len(values[0])):
        X = design.matrix([each[part] for each in values])
        is_event, weight, groups = (m if m is None else m[part] for m in marks)
        yield Block(X, is_event, weight, groups)


def _parts(design: Design, n_rows: int) -> list[slice]:
    return slices(n_rows, max(_BLOCK_VALUES // design.stored, 2048, 4 * design.width))
