"""The coefficient table."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from .._base.state import public
from .._extras import import_extra
from .._typing import Array
from .inference import Inference

_NOTES = {
    "aliased": "aliased: a combination of other columns, held at zero.",
    "diverging": (
        "diverging: no finite estimate exists. The prior sets the value shown; "
        "a finite bound is from the profile likelihood."
    ),
    "penalized": "penalized: no finite estimate exists, and C sets the value shown.",
}


@public
@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A coefficient table that prints as text and renders in a notebook.

    Attributes
    ----------
    header : dict of str to str
        The counts, the regime, the kind of interval and whose odds are shown.
    terms : list of str
        The name of each row, starting with the intercept.
    columns : dict of str to ndarray
        ``estimate``, ``std_error``, ``lower``, ``upper``, ``p_value``, ``odds_ratio``,
        ``odds_ratio_lower``, ``odds_ratio_upper`` and ``status``. A number that is
        undefined is NaN.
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
        titles = ["estimate", "std err", "lower", "upper", "p", "odds ratio"]
        cells = [["term", *titles, "OR lower", "OR upper", "status"]]
        for term, *numbers, status in zip(
            self.terms, *self.columns.values(), strict=True
        ):
            texts = [_number(value) for value in numbers]
            texts[4] = "<0.001" if numbers[4] < 0.001 else _number(numbers[4], ".3f")
            name = term if term.isprintable() else repr(term)
            cells.append([name, *texts, str(status)])
        return cells

    def _notes(self) -> list[str]:
        return [note for key, note in _NOTES.items() if key in self.columns["status"]]


def _number(value: float, style: str = "#.4g") -> str:
    if np.isnan(value):
        return "-"
    return format(value, style).removesuffix(".") if value else "0"


def tabulate(
    inference: Inference, confidence_level: float, kind: str, sign: int
) -> dict[str, Array]:
    """Return the table's columns, for the rare class if ``sign`` is +1."""
    of_rare, law = inference.estimates(kind)
    estimate = sign * of_rare + 0.0
    lower, upper = (sign * inference.intervals(of_rare, law, confidence_level)).T[
        ::sign
    ]
    status = np.full(len(estimate), "ok", dtype="U9")
    status[inference.aliased] = "aliased"
    diverging = inference.divergence
    status[diverging.terms] = "diverging" if diverging.escape.size else "penalized"
    with np.errstate(all="ignore"):
        p_value = law.p_values(of_rare)
        ratios = np.exp([estimate, lower, upper])
    p_value[diverging.terms] = ratios[0, inference.aliased] = np.nan
    return {
        "estimate": estimate,
        "std_error": law.error,
        "lower": lower,
        "upper": upper,
        "p_value": p_value,
        "odds_ratio": ratios[0],
        "odds_ratio_lower": ratios[1],
        "odds_ratio_upper": ratios[2],
        "status": status,
    }


def describe_fit(
    model: Any, settings: dict[str, Any], shown: int, confidence_level: float, kind: str
) -> dict[str, str]:
    """Return the header of a fitted model's table, for the odds of class ``shown``."""
    facts, labels = model.diagnostics_, model.classes_.tolist()
    rare = labels[labels.index(model.rare_class_)]
    regime = model.regime_
    if facts["weak_prior"]:
        regime += ", with the weak prior"
    elif np.isfinite(settings["C"]):
        regime += f", with C={settings['C']:g}"
    if facts["effective_majority_size"]:
        regime += f"; effective majority size {facts['effective_majority_size']:,.0f}"
    header = {
        "Odds of": f"{labels[shown]!r} against {labels[1 - shown]!r}",
        "Rows": (
            f"{facts['n_events']:,} of the rare class {rare!r}, "
            f"{facts['n_majority']:,} of the majority"
        ),
        "Regime": regime,
        "Intervals": f"{100 * confidence_level:.10g}%, {kind}",
    }
    if facts["weights"]:
        header["Weights"] = (
            f"{facts['weights']} weights, totalling {facts['event_weight']:,.6g} on "
            f"the rare class and {facts['majority_weight']:,.6g} on the majority"
        )
    if settings["prevalence"] is not None:
        header["Intercept"] = f"set for a prevalence of {settings['prevalence']:.4g}"
    return header
