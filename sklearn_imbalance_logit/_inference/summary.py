"""Tables of coefficients and of effects."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from .._extras import import_extra
from .._typing import Array
from .estimates import Estimates

_NOTES = {
    "aliased": "aliased: a combination of other columns, held at zero.",
    "diverging": (
        "diverging: no finite estimate exists. A prior sets the value shown; "
        "any bound and p-value are the profile likelihood's."
    ),
    "offset": "offset: its slope is fixed.",
    "penalized": "penalized: no finite estimate exists, and C sets the value shown.",
    "prediction": "predicts: the value that predict_proba uses, as coef_ holds it.",
}
# The printed columns, in order.
_TITLES = {
    "events": "events",
    "rows": "rows",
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
_COUNTS = ("events", "rows")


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
        ``prediction`` holds those. A number that is undefined is NaN.
    """

    header: dict[str, str]
    terms: list[str]
    columns: dict[str, Array]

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

    def _cells(self) -> list[list[str]]:
        shown = [
            key
            for key in _TITLES
            if key in self.columns
            and not (key in _COUNTS and np.isnan(self.columns[key]).all())
        ]
        names = [term if term.isprintable() else repr(term) for term in self.terms]
        columns = [
            ["term", *names],
            *(
                [_TITLES[key], *(_text(key, v) for v in self.columns[key])]
                for key in shown
            ),
            ["status", *map(str, self.columns["status"])],
        ]
        return [list(row) for row in zip(*columns, strict=True)]

    def _notes(self) -> list[str]:
        present = {*self.columns["status"], *self.columns}
        return [note for key, note in _NOTES.items() if key in present]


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
