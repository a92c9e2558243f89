"""A variable's part in the log-odds, along its own values."""

import itertools
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._design.design import Design, fill_gaps
from .._design.features import (
    MISSING,
    Flag,
    Numeric,
    Tabulated,
    refuse_unseen,
    show_value,
)
from .._design.table import Column, Levels, Variable, label_of
from .._inference.inference import KINDS
from .._inference.summary import Summary
from .._linalg.matrices import dense
from .._text import list_names
from .._typing import Array
from .._validation.features import name_variables
from .._validation.parameters import check_choice, check_fraction
from .header import describe_model, describe_odds
from .tables import TableMethods

_POINTS = 65


class CurveMethods(TableMethods):
    """The method that traces one variable, or a pair."""

    def effect_curve(
        self,
        variable: Any,
        confidence_level: float = 0.95,
        kind: str = "population",
        event: Any = None,
        *,
        grid: Any = None,
    ) -> Summary:
        """Return a variable's part in the log-odds on a grid, with a pointwise band.

        The part is that of the terms which use no other variable, measured from its
        mean over the training rows. Read more in :ref:`smooth`.

        Parameters
        ----------
        variable : str or int, or a pair of them
            A column's name or position. A pair gives their interaction alone.
        confidence_level : float, default=0.95
            Between 0 and 1.
        kind : {"population", "conditional", "model"}, default="population"
            As in :meth:`conf_int`.
        event : label, default=None
            The class whose odds are shown. By default ``classes_[1]``.
        grid : array-like, or a pair of them, default=None
            The values, in the variable's own units. By default its levels, or points
            across its training range. A model of a bare numeric matrix needs them.

        Returns
        -------
        Summary
            A row for each point, with its ``value`` (and a pair's ``second_value``),
            ``estimate``, ``std_error``, ``lower`` and ``upper``. The last three are NaN
            if no intervals were prepared.
        """
        check_is_fitted(self)
        if self._settings_["ambiguous_weights"]:
            self._prepared(kind)
        check_fraction("confidence_level", confidence_level)
        check_choice("kind", kind, KINDS)
        is_pair = isinstance(variable, tuple | list)
        names = [
            _named(each, name_variables(self))
            for each in (variable if is_pair else [variable])
        ]
        design = self._design_ or _bare_design(name_variables(self), names, grid)
        grids = (grid or [None] * len(names)) if is_pair else [grid]
        columns, values, rows = _rows_on_grid(design, names, grids)
        if self._design_ is None:
            columns = np.array([name_variables(self).index(names[0])])
        slopes, sign = self.coef_[0, columns], self._orient(event)
        if self._means_ is not None:
            rows -= self._means_[columns]
        estimate, spread = sign * rows @ slopes, np.full((2, len(rows)), np.nan)
        status = np.full(len(rows), "ok", dtype="U9")
        if (inference := self._inference_) is not None:
            combinations = rows @ inference.terms[columns + 1]
            errors = inference.errors(combinations, kind)
            estimate = sign * rows @ inference.shown(kind)[columns + 1]
            status[inference.drift(combinations).any(axis=1)] = "diverging"
            spread = np.where(
                status == "ok",
                [errors.largest, errors.half_width(confidence_level)],
                np.nan,
            )
        header = describe_odds(self, sign) | describe_model(self)
        header |= dict(zip(("Variable", "By"), names, strict=False)) | {
            "Intervals": f"{100 * confidence_level:.10g}%, {kind}"
        }
        if inference is None:
            header["Intervals"] = "none; refit with intervals=True"
        labels = [
            ", ".join(map(show_value, point)) for point in zip(*values, strict=True)
        ]
        table = dict(zip(("value", "second_value"), values, strict=False))
        table |= {
            "estimate": estimate,
            "std_error": spread[0],
            "lower": estimate - spread[1],
            "upper": estimate + spread[1],
        }
        return Summary(header, labels, table | {"status": status})


def _named(variable: Any, names: list[str]) -> str:
    if isinstance(variable, int | np.integer) and -len(names) <= variable < len(names):
        return names[variable]
    if variable not in names:
        raise ValueError(
            f"{variable!r} is no column's name or position. The names are "
            f"{list_names(names)}."
        )
    return variable


def _bare_design(known: list[str], names: list[str], grid: Any) -> Design:
    if grid is None and len(names) == 1:
        raise ValueError(
            "A model of a bare numeric matrix keeps no ranges, so pass a grid."
        )
    variable = Variable(names[0], known.index(names[0]), False)
    return Design([variable], [Numeric(names[0], True)], [(0,)], False, False)


def _rows_on_grid(
    design: Design, names: list[str], grids: Any
) -> tuple[Array, list[Array], Array]:
    """Return the columns of the terms in just these, the points, and their rows."""
    terms = [term for term in design.terms if sorted(term.variables) == sorted(names)]
    if not terms or len(names) > 2:
        raise ValueError(
            f"The model has no term in just {list_names(names)}. Its terms are "
            f"{list_names([term.name for term in design.terms])}."
        )
    variables = [next(v for v in design.variables if v.name == name) for name in names]
    axes = [
        _default_grid(design, v) if g is None else np.ravel(g)
        for v, g in zip(variables, grids, strict=True)
    ]
    values = [each.ravel() for each in np.meshgrid(*axes, indexing="ij")]
    table = {
        v.name: _as_column(v, each) for v, each in zip(variables, values, strict=True)
    }
    filled = fill_gaps(variables, table, design.imputes)
    used = set(itertools.chain(*(term.parts for term in terms)))
    read = [
        f.read(table, filled) if i in used else np.empty(0)
        for i, f in enumerate(design.features)
    ]
    for i in used:
        refuse_unseen(design.features[i], read[i])
    columns = np.concatenate([np.arange(design.width)[term.columns] for term in terms])
    return (
        columns,
        values,
        np.hstack([dense(term.matrix(read, False)) for term in terms]),
    )


def _as_column(variable: Variable, values: Array) -> Column:
    if not variable.is_factor:
        return values.astype(np.float64)
    return Levels(
        np.arange(len(values)),
        [None if v == MISSING else label_of(v) for v in values.tolist()],
    )


def _default_grid(design: Design, variable: Variable) -> Array:
    """Return the levels, a point in each bin, or even steps; and any gap."""
    if (factor := design.factor_of(variable.name)) is not None:
        if variable.is_factor:
            return np.array(factor.labels, dtype=object)
        return np.array(factor.levels, dtype=np.float64)
    own = [f for f in design.features if f.source.variables == (variable.name,)]
    for feature in own:
        if isinstance(feature, Tabulated) and feature.points is not None:
            return np.append(feature.points, [np.nan] * int(feature.basis[-1].any()))
    if variable.is_factor:
        raise ValueError(
            f"The formula keeps no levels of {variable.name!r}, so pass a grid."
        )
    points = np.linspace(*variable.ends, 2 if variable.is_binary else _POINTS)
    return np.append(points, [np.nan] * any(isinstance(each, Flag) for each in own))
