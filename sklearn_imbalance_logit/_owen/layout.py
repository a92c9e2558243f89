"""The lines of a table of coefficients, with levels under their variable."""

from typing import Any

import numpy as np

from .._design.design import Design
from .._inference.summary import INTERCEPT, Line
from .._typing import Array


def lay_out(
    design: Design, columns: dict[str, Array], facts: dict[str, Any]
) -> list[Line]:
    """List every term, and each reference that has no slope of its own."""
    keys = (
        ("event_weight", "majority_weight")
        if facts["weights"] == "frequency"
        else ("n_events", "n_majority")
    )
    totals = np.cumsum([facts[key] for key in keys])
    lines = [Line(INTERCEPT, INTERCEPT, 0)]
    for term in design.terms:
        rows, factor = range(term.columns.start + 1, term.columns.stop + 1), term.factor
        if factor is None:
            lines += [
                Line(name, name, row)
                for name, row in zip(term.names, rows, strict=True)
            ]
            continue
        if factor.first:
            events, count = totals - [
                columns[key][rows].sum() for key in ("events", "rows")
            ]
            label = factor.labels[0]
            lines.append(
                Line(f"{term.name}[{label}]", label, None, term.name, events, count)
            )
        levels = zip(term.names, factor.labels[factor.first :], rows, strict=True)
        lines += [Line(name, label, row, term.name) for name, label, row in levels]
    return lines
