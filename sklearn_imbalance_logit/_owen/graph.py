"""A model's linear scores, as the nodes of an ONNX graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from .._design.design import Design, Term
from .._design.features import Factor, Flag, Numeric, Tabulated
from .._text import list_names
from .._typing import Array

# ONNX's numbers for three types of element.
_INTEGER, _TEXT, _DOUBLE = 7, 8, 11
# A tensor of text has no missing value, so these stand for one.
_MISSING_TEXT = ("", "nan", "None", "<NA>")


@dataclass(frozen=True)
class Graph:
    """``node`` makes a node by name. The ``inputs`` are one matrix, or its columns."""

    node: Callable[..., Any]
    inputs: list[Any]
    width: int

    def linear_scores(self, model: Any) -> Any:
        """Return a column of scores in double precision, without the intercept."""
        design, slopes = model._design_, model.coef_[0]
        if design is None:
            rows = self.node(
                "Concat", *(self._cast(each) for each in self.inputs), axis=1
            )
            return self.node(
                "MatMul", self._filled(rows, model._medians_), slopes[:, None]
            )
        if refused := [t.name for t in design.terms if not _is_exported(design, t)]:
            raise ValueError(
                f"ONNX export does not cover the terms {list_names(refused)}. "
                "Compute those as columns of X first."
            )
        parts = [
            self._term(design, term, slopes[term.columns]) for term in design.terms
        ]
        return reduce(lambda left, right: self.node("Add", left, right), parts)

    def _cast(self, value: Any, to: int = _DOUBLE) -> Any:
        return self.node("Cast", value, to=to)

    def _filled(self, x: Any, fill: Any) -> Any:
        return (
            x
            if fill is None
            else self.node("Where", self.node("IsNaN", x), np.atleast_1d(fill), x)
        )

    def _column(self, position: int) -> Any:
        if len(self.inputs) == self.width:
            return self.inputs[position]
        return self.node("Gather", self.inputs[0], np.array([position]), axis=1)

    def _term(self, design: Design, term: Term, slopes: Array) -> Any:
        variables = {each.name: each for each in design.variables}
        columns = [self._column(variables[name].position) for name in term.variables]
        if isinstance(first := term.features[0], Numeric):
            x = self._filled(self._cast(columns[0]), variables[first.text].fill)
            return self.node("Mul", x, slopes)
        if isinstance(first, Flag):
            return self.node(
                "Mul", self._cast(self.node("IsNaN", self._cast(columns[0]))), slopes
            )
        if isinstance(first, Factor):
            table = first.scores(np.arange(len(first.levels) + 1), slopes)
            return self.node("Gather", table, self._level(columns[0], first.levels))
        bases = [each for each in term.features if isinstance(each, Tabulated)]
        places = [
            self._place(each, column)
            for each, column in zip(bases, columns, strict=True)
        ]
        if len(bases) == 1:
            return self.node("Gather", bases[0].basis @ slopes, places[0])
        table = bases[1].basis @ slopes.reshape(bases[1].width, -1) @ bases[0].basis.T
        index = self.node(
            "Add", places[0], self.node("Mul", places[1], np.array([table.shape[1]]))
        )
        return self.node("Gather", table.ravel(), index)

    def _place(self, feature: Tabulated, column: Any) -> Any:
        if feature.edges is None:
            return self._level(column, feature.levels or [])
        x = self._cast(column)
        below = self._cast(self.node("Less", np.append(feature.edges, np.inf), x))
        bins = self.node("MatMul", below, np.ones((len(feature.edges) + 1, 1)))
        last = np.array([len(feature.basis) - 1.0])
        return self._cast(
            self.node("Where", self.node("IsNaN", x), last, bins), _INTEGER
        )

    def _level(self, column: Any, levels: list[str | None]) -> Any:
        missing = levels.index(None) if None in levels else len(levels)
        places = dict.fromkeys(_MISSING_TEXT, missing)
        places |= {level: i for i, level in enumerate(levels) if level is not None}
        return self.node(
            "LabelEncoder",
            self._cast(column, _TEXT),
            keys_strings=list(places),
            values_int64s=list(places.values()),
            default_int64=len(levels),
        )


def _is_exported(design: Design, term: Term) -> bool:
    first, *others = term.features
    is_text = any(v.is_factor and (v.name,) == term.variables for v in design.variables)
    return design.smooth or (
        not others and (first.is_column or (is_text and bool(term.factor)))
    )
