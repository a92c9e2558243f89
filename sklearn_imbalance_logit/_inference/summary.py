"""Tables of coefficients and of effects."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import numpy as np

from .._extras import import_extra
from .._typing import Array
from .estimates import Estimates
from .paper import PaperRow, latex, markdown

INTERCEPT = "(intercept)"
_NOTES = {
    "aliased": "aliased: a combination of other columns, held at zero.",
    "diverging": (
        "diverging: no finite estimate exists. A prior sets the value shown; "
        "any bound and p-value are the profile likelihood's."
    ),
    "stepped": "stepped: the model has no derivative in it. Use compare().",
    "importance": "importance: the standard deviation of its part in the log-odds.",
    "offset": "offset: its slope is fixed.",
    "penalized": "penalized: no finite estimate exists, and C sets the value shown.",
    "prediction": "predicts: the value that predict_proba uses, as coef_ holds it.",
}
# The printed columns, in order.
_TITLES = {
    "events": "events",
    "rows": "rows",
    "importance": "importance",
    "statistic": "statistic",
    "df": "df",
    "design_effect": "design effect",
    "estimate": "estimate",
    "std_error": "std err",
    "lower": "lower",
    "upper": "upper",
    "p_value": "p",
    "odds_ratio": "odds ratio",
    "odds_ratio_lower": "OR lower",
    "odds_ratio_upper": "OR upper",
    "prediction": "predicts",
}
_COUNTS = ("events", "rows", "df")
_REFERENCE = {"estimate": 0.0, "odds_ratio": 1.0, "status": "reference"}
_DIVERGING_EFFECT = "diverging: it rests on terms that have no finite estimate."


class Line(NamedTuple):
    """One printed row: its full name, and its ``label`` under any ``variable``.

    ``row`` is its place in the columns. A reference has none, but has its own counts.
    """

    name: str
    label: str
    row: int | None
    variable: str | None = None
    events: float = np.nan
    rows: float = np.nan


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A table of estimates that prints as text and renders in a notebook.

    Attributes
    ----------
    header : dict of str to str
        The counts, the fit, the kind of interval and whose odds or risk is shown.
    terms : list of str
        The name of each row. A table of coefficients starts with the intercept.
    columns : dict of str to ndarray
        ``estimate``, ``std_error``, ``lower``, ``upper``, ``p_value`` and ``status``.
        Coefficients and contrasts also have ``odds_ratio``, ``odds_ratio_lower`` and
        ``odds_ratio_upper``, and coefficients the ``events`` and ``rows`` at which a
        0/1 column is 1. If the model predicts with other slopes than the estimates,
        ``prediction`` holds those. ``anova`` has columns of its own. A number that is
        undefined is NaN.
    """

    header: dict[str, str]
    terms: list[str]
    columns: dict[str, Array]
    _lines: list[Line] | None = None

    def to_pandas(self) -> Any:
        """Return the table as a data frame, with the header in its ``attrs``.

        Returns
        -------
        pandas.DataFrame
            One row a term.
        """
        pandas = import_extra("pandas", "pandas")
        frame = pandas.DataFrame(self.columns, pandas.Index(self.terms, name="term"))
        frame.attrs.update(self.header)
        return frame

    def to_markdown(self) -> str:
        """Return a table for a paper, with levels under their variable.

        Returns
        -------
        str
            A pipe table of counts, odds ratios or effects with their intervals, and
            p-values. Names stay text.
        """
        return markdown(self._for_paper())

    def to_latex(self) -> str:
        """Return the same table as :meth:`to_markdown`, for LaTeX.

        Returns
        -------
        str
            A ``tabular`` environment, which needs no package. Names stay text.
        """
        return latex(self._for_paper())

    def _records(self) -> Iterator[tuple[Line, dict[str, Any]]]:
        """Yield each line with its values, references included."""
        for line in self._lines or (Line(t, t, i) for i, t in enumerate(self.terms)):
            if line.row is None:
                counts = {"events": line.events, "rows": line.rows}
                yield line, dict.fromkeys(self.columns, np.nan) | _REFERENCE | counts
            else:
                yield line, {key: each[line.row] for key, each in self.columns.items()}

    def _outline(self) -> Iterator[tuple[str, bool, dict[str, Any] | None]]:
        """Yield each label, whether it is a level, and any values."""
        variable = None
        for line, values in self._records():
            if line.variable not in (None, variable):
                yield str(line.variable), False, None
            variable = line.variable
            if not (line.row == 0 and line.name == INTERCEPT):
                yield line.label, variable is not None, values

    def _for_paper(self) -> list[PaperRow]:
        keys = [k for k in self._shown() if k in (*_COUNTS, "importance", "statistic")]
        last = ["p_value"] * ("p_value" in self.columns)
        titles = [_TITLES[key].capitalize() for key in keys]
        main = "odds_ratio" if "odds_ratio" in self.columns else "estimate"
        if main in self.columns:
            what = self.header.get("Effect", "odds ratio").capitalize()
            titles.append(f"{what} ({self.header['Intervals'].partition(',')[0]} CI)")
        rows = [PaperRow("", False, titles + ["p"] * len(last))]
        for label, is_level, values in self._outline():
            cells = [""] * len(rows[0].cells)
            if values is not None:
                cells = [_text(key, values[key]) for key in (*keys, *last)]
                if main in values:
                    cells.insert(len(keys), _with_interval(main, values))
            rows.append(
                PaperRow(label, is_level, ["" if c == "-" else c for c in cells])
            )
        return rows

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join(
                [
                    row[0].ljust(widths[0]),
                    *map(str.rjust, row[1:-1], widths[1:-1]),
                    row[-1],
                ]
            )
            for row in cells
        ]
        rule = "-" * max(map(len, lines))
        header = [f"{name + ':':<11}{text}" for name, text in self.header.items()]
        return "\n".join([*header, rule, lines[0], rule, *lines[1:], *self._notes()])

    def _repr_html_(self) -> str:
        titles, *rows = self._cells()
        caption = "<br>".join(
            f"<b>{escape(name)}:</b> {escape(text)}"
            for name, text in self.header.items()
        )
        head = "".join(f"<th>{escape(title)}</th>" for title in titles)
        body = "".join(
            f'<tr><th style="text-align:left">{escape(row[0])}</th>'
            + "".join(f"<td>{escape(cell)}</td>" for cell in row[1:])
            + "</tr>"
            for row in rows
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        # The classes keep MathJax from reading dollar signs in names as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{caption}</p>'
            '<table class="dataframe" style="text-align:right">'
            f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{notes}</div>"
        )

    def _shown(self) -> list[str]:
        return [
            key
            for key in _TITLES
            if key in self.columns
            and not (key in _COUNTS and np.isnan(self.columns[key]).all())
        ]

    def _cells(self) -> list[list[str]]:
        shown = self._shown()
        return [
            ["term", *(_TITLES[key] for key in shown), "status"],
            *(
                [
                    line.name if line.name.isprintable() else repr(line.name),
                    *(_text(key, values[key]) for key in shown),
                    str(values["status"]),
                ]
                for line, values in self._records()
            ),
        ]

    def _notes(self) -> list[str]:
        notes = (
            _NOTES | {"diverging": _DIVERGING_EFFECT}
            if "Effect" in self.header
            else _NOTES
        )
        present = {*self.columns["status"], *self.columns}
        return [note for key, note in notes.items() if key in present]


def _with_interval(key: str, values: dict[str, Any]) -> str:
    """Write an estimate and its interval. One that only a prior holds is not shown."""
    status, prefix = values["status"], "odds_ratio_" * (key == "odds_ratio")
    if np.isnan(values["lower"]):
        return "1 (reference)" if status == "reference" else str(status)
    numbers = values[key], values[prefix + "lower"], values[prefix + "upper"]
    # Three digits, or as many more as tell the three apart.
    digits = next(
        (d for d in range(3, 8) if len({f"{v:.{d}g}" for v in numbers}) == 3), 3
    )
    estimate, lower, upper = (
        f"{v:,.0f}" if 100 <= abs(v) < 1e6 else format(v, f"#.{digits}g" if v else "g")
        for v in numbers
    )
    estimate = "none" if status == "diverging" and prefix else estimate
    return f"{estimate} ({lower} to {upper})"


def _text(key: str, value: float) -> str:
    if np.isnan(value):
        return "-"
    if key in _COUNTS:
        return f"{value:,.0f}"
    if key == "p_value":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return format(value, "#.4g").removesuffix(".") if value else "0"


def table_columns(
    table: Estimates, status: Array, odds_ratios: bool
) -> dict[str, Array]:
    """Lay estimates out as the columns of a ``Summary``."""
    columns = table._asdict()
    if odds_ratios:
        with np.errstate(over="ignore"):
            ratios = np.exp([table.estimate, table.lower, table.upper])
        ratios[0, (status == "aliased") | (status == "offset")] = np.nan
        columns |= zip(
            ("odds_ratio", "odds_ratio_lower", "odds_ratio_upper"), ratios, strict=True
        )
    return columns | {"status": status}
