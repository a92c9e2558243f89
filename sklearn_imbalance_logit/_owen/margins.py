"""Average marginal effects: one variable changes, and all its terms follow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._design.design import Design
from .._design.expressions import parse
from .._design.table import Levels, Table, Variable, take_rows
from .._design.ties import find_ties
from .._inference.counts import is_indicator
from .._inference.effects import marginal_effects, mean_derivative
from .._inference.estimates import Estimates
from .._inference.inference import Inference
from .._inference.risks import UnboundedError, compare_rows, rests_on_diverging
from .._linalg.matrices import dense, scale_rows, stack
from .._linalg.precision import THIRD_PRECISION
from .._text import list_names
from .._typing import Array, Matrix

# Ties among a matrix's columns are sought in about this many of its values.
_INSPECTED_VALUES = 2**22
_NO_ESTIMATE = Estimates(*np.full((5, 1), np.nan))

Row = tuple[str, Estimates, str]


@dataclass(frozen=True)
class Margins:
    """What is asked of every effect. ``sign`` is -1 for the risk of ``classes_[0]``.

    ``undetermined`` marks the rows, or changes, whose scores rest on aliased terms.
    """

    inference: Inference
    level: float
    kind: str
    sign: int
    undetermined: Callable[..., Array]

    def of_columns(self, blocks: list[Block], names: list[str]) -> list[Row]:
        """Return a row for each column of a bare matrix."""
        inference, stride = (
            self.inference,
            sum(map(len, blocks)) * len(names) // _INSPECTED_VALUES + 1,
        )
        factors, tangled = find_ties(
            dense(stack([block.X[::stride] for block in blocks])), inference.factors
        )
        if tangled:
            raise ValueError(
                f"The columns {list_names([names[i] for i in tangled])} are tied, as a "
                "product, a power or scaled levels are, so none can change alone. Fit "
                "the raw variables with formula=, or give compare() two sets of rows."
            )
        if inference.counts is None:
            discrete = np.all([is_indicator(block.raw) for block in blocks], axis=0)
        else:
            discrete = np.isfinite(inference.counts[1])
        table = np.array(
            marginal_effects(
                inference, blocks, discrete, factors, self.level, self.kind, self.sign
            )
        )
        rests, rows = rests_on_diverging(inference, blocks), []
        for i, status in enumerate(inference.status[1:].tolist()):
            status = "diverging" if rests and status == "ok" else status
            if status == "diverging" and discrete[i]:
                sets = [
                    [_with_level(b, factors == factors[i], i, on) for b in blocks]
                    for on in (1, 0)
                ]
                rows.append(self._difference(names[i], sets))
            else:
                rows.append(_row(names[i], Estimates(*table[:, [i]]), status))
        return rows

    def of_variables(
        self, design: Design, table: Table, weight: Array | None
    ) -> Iterator[Row]:
        """Yield a row for each number, and for each level but the reference."""
        n_rows, base = len(next(iter(table.values()))), blocks_of(design, table, weight)
        for variable in design.variables:
            name = variable.name
            if set(self.inference.status[1:][design.columns_of(name)]) <= {"offset"}:
                continue

            def at(value: Any, name: str = name) -> list[Block]:
                return blocks_of(design, table | {name: value}, weight)

            if values := _settings(design, variable, n_rows):
                reference = at(values.pop(next(iter(values))))
                for label, value in values.items():
                    yield self._difference(label, [at(value), reference])
            elif design.smooth or any(
                name in parse(f.text).stepped
                for f in design.features
                if not f.is_column
            ):
                yield name, _NO_ESTIMATE, "stepped"
            else:
                yield self._derivative(design, variable, table, base)

    def _difference(self, name: str, sets: list[list[Block]]) -> Row:
        if any(self.undetermined(block.X).any() for blocks in sets for block in blocks):
            return name, _NO_ESTIMATE, "aliased"
        try:
            table = compare_rows(
                self.inference, sets, False, self.level, self.kind, self.sign
            )
        except UnboundedError:
            return name, _NO_ESTIMATE, "diverging"
        return name, table, "diverging" if np.isnan(table.std_error[0]) else "ok"

    def _derivative(
        self, design: Design, variable: Variable, table: Table, base: list[Block]
    ) -> Row:
        own = self.inference.status[1:][design.columns_of(variable.name)]
        slopes = _slopes(design, variable, table, THIRD_PRECISION)
        if (own == "aliased").all() or any(
            self.undetermined(each, 0).any() for each in slopes
        ):
            return variable.name, _NO_ESTIMATE, "aliased"
        # At zero, a square root's slope grows without end as the step shrinks.
        if (zero := np.asarray(table[variable.name]) == 0).any():
            some = take_rows(table, np.flatnonzero(zero)[:100])
            coarse, fine = (
                dense(_slopes(design, variable, some, THIRD_PRECISION / k)[0])
                for k in (1, 16)
            )
            if (
                np.abs(fine) > 1.1 * np.abs(coarse) + THIRD_PRECISION / variable.spread
            ).any():
                return variable.name, _NO_ESTIMATE, "stepped"
        found = mean_derivative(
            self.inference,
            zip(base, slopes, strict=True),
            self.level,
            self.kind,
            self.sign,
        )
        diverges = (own == "diverging").all() or rests_on_diverging(
            self.inference, base
        )
        return _row(variable.name, found, "diverging" if diverges else "ok")


def _slopes(
    design: Design, variable: Variable, table: Table, share: float
) -> list[Matrix]:
    """Difference the columns, by a step that does not carry a value past zero."""
    x = np.asarray(table[variable.name])
    step = share * np.fmin(np.where(x == 0, np.inf, np.abs(x)), variable.spread)
    up, down = x + step, x - step * (x != 0)
    above, below = (
        blocks_of(design, table | {variable.name: each}, None) for each in (up, down)
    )
    widths = np.split(
        np.nan_to_num(up - down, nan=1), np.cumsum(list(map(len, above)))[:-1]
    )
    return [
        scale_rows(a.X - b.X, 1 / w)
        for a, b, w in zip(above, below, widths, strict=True)
    ]


def _row(name: str, table: Estimates, status: str) -> Row:
    known = status in ("ok", "penalized")
    return (
        name,
        table if known else _NO_ESTIMATE._replace(estimate=table.estimate),
        status,
    )


def _with_level(block: Block, siblings: Array, column: int, value: int) -> Block:
    X = dense(block.X) * ~siblings
    X[:, column] = value
    return Block(X, weight=block.weight)


def _settings(design: Design, variable: Variable, n_rows: int) -> dict[str, Any]:
    """Return a discrete variable's named values as columns, the reference first."""
    name = variable.name
    if (factor := design.factor_of(name)) is not None:
        return {
            f"{name}[T.{label}]": (
                Levels.constant(level, n_rows)
                if variable.is_factor
                else np.full(n_rows, float(level or "nan"))
            )
            for level, label in zip(factor.levels, factor.labels, strict=True)
        }
    return {"": np.zeros(n_rows), name: np.ones(n_rows)} if variable.is_binary else {}


def blocks_of(design: Design, table: Table, weight: Array | None) -> list[Block]:
    """Return a table's rows as the model sees them."""
    return [
        Block(design.matrix(values), weight=None if weight is None else weight[part])
        for part, values in design.batches(design.read(table), 2**20)
    ]
