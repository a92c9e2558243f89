"""The forest plot."""

from typing import Any, Self

import numpy as np

from .._inference.summary import Summary
from .._linalg.precision import TINY
from .._owen.estimator import OwenLimitLogisticRegression
from .._typing import Array
from .._validation.pipelines import output_names, unwrap
from ._canvas import axes, plain

_LONGEST_NAME = 40
# Odds ratios are drawn on a logarithmic axis, which cannot reach much further.
_LARGEST_LOG_RATIO = 100.0


class CoefficientDisplay:
    """A forest plot of slopes, odds ratios or effects, with their intervals.

    An interval that is unbounded ends in an arrow, and an aliased term is a cross. A
    factor's levels are shaded under its name, with a square for the reference.

    Parameters
    ----------
    summary : Summary
        The table to draw, from ``summary``, ``contrast``, ``marginal_effects`` or
        ``compare``. An intercept is left out.
    odds_ratio : bool, default=False
        Whether to show odds ratios, on a logarithmic axis. A risk ratio always has one.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, summary: Summary, *, odds_ratio: bool = False) -> None:
        self.summary = summary
        self.odds_ratio = odds_ratio

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        confidence_level: float = 0.95,
        kind: str = "population",
        event: Any = None,
        odds_ratio: bool = False,
        feature_names: Any = None,
        ax: Any = None,
    ) -> Self:
        """Plot the coefficients of a fitted model.

        Parameters
        ----------
        estimator : OwenLimitLogisticRegression, or a pipeline that ends in one
            The fitted model.
        confidence_level : float, default=0.95
            The level of each interval.
        kind : {"population", "conditional", "model"}, default="population"
            The kind of interval.
        event : label, default=None
            The class whose odds are shown. By default ``classes_[1]``.
        odds_ratio : bool, default=False
            Whether to show odds ratios, on a logarithmic axis.
        feature_names : array-like of str, default=None
            By default, those that the pipeline or the model knows.
        ax : matplotlib Axes, default=None
            By default a new figure, as tall as the terms need.

        Returns
        -------
        CoefficientDisplay
            The display, already drawn.
        """
        heads, model = unwrap(estimator, OwenLimitLogisticRegression)
        names = output_names(heads) if feature_names is None else feature_names
        summary = model.summary(confidence_level, kind, event, feature_names=names)
        return cls(summary, odds_ratio=odds_ratio).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default a new figure, as tall as the terms need.

        Returns
        -------
        CoefficientDisplay
            This display.
        """
        terms, header = list(self.summary._outline()), self.summary.header
        if "estimate" not in self.summary.columns:
            raise ValueError(
                "This table has no estimates. For smooth terms, use EffectCurveDisplay."
            )
        if self.odds_ratio and "Effect" in header:
            raise ValueError(
                "odds_ratio=True is for slopes, and this is a table of effects."
            )
        ax = axes(ax, (7, min(1.8 + 0.2 * len(terms), 300)))
        self.ax_, self.figure_ = ax, ax.figure
        if self._logarithmic:
            ax.set_xscale("log")
        self._draw_terms(ax)
        if self._logarithmic and np.ptp(np.log10(ax.get_xlim())) < 1:
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter("{x:g}")
        ax.axvline(self._place(np.zeros(1))[0], color="0.4", linewidth=0.8, zorder=1)
        height = 72 * ax.get_position().height * ax.figure.bbox.height / ax.figure.dpi
        labels = [plain(_shorten(label)) for label, _, _ in terms]
        ax.set_yticks(range(len(terms)), labels, size=min(10, height / len(terms)))
        for text, (_, is_level, values) in zip(
            ax.get_yticklabels(), terms, strict=True
        ):
            text.set(
                weight="bold" if values is None else "normal",
                style="italic" if is_level else "normal",
            )
        for row in (i for i, (_, is_level, _) in enumerate(terms) if is_level):
            ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
        ax.set_ylim(len(terms) - 0.5, -0.5)
        ax.grid(axis="y", color="0.93")
        ax.set_axisbelow(True)
        ax.tick_params(axis="x", top=len(terms) > 30, labeltop=len(terms) > 30)
        if "Effect" in header:
            what = f"{header['Effect'].capitalize()} for {header['Risk of']}"
        else:
            odds = "Odds" if self.odds_ratio else "Log odds"
            what = f"{odds} ratio of {header['Odds of']}"
        level, _, kind = header["Intervals"].partition(", ")
        ax.set_xlabel(plain(f"{what} ({level} {kind} interval)"))
        return self

    @property
    def _is_risk_ratio(self) -> bool:
        return self.summary.header.get("Effect") == "risk ratio"

    @property
    def _logarithmic(self) -> bool:
        return self.odds_ratio or self._is_risk_ratio

    def _place(self, values: Array) -> Array:
        if not self._logarithmic:
            return values
        return np.exp(np.clip(values, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))

    def _draw_terms(self, ax: Any) -> None:
        lines = {
            i: each for i, (*_, each) in enumerate(self.summary._outline()) if each
        }
        rows, status = (
            np.array(list(lines)),
            np.array([v["status"] for v in lines.values()]),
        )
        values = np.array(
            [[v[key] for v in lines.values()] for key in ("lower", "estimate", "upper")]
        )
        if self._is_risk_ratio:
            values = np.log(np.maximum(values, TINY))
        finite = np.append(values[np.isfinite(values)], 0)
        margin = 0.08 * (np.ptp(finite) or 1)
        ends = np.array([finite.min() - margin, finite.max() + margin])
        lower, estimate, upper = self._place(np.clip(values, *ends))
        ax.set_xlim(self._place(ends + np.array([-margin, margin]) / 3))
        styles: dict[str, dict[str, Any]] = {
            "ok": {"color": "C0", "label": "estimate"},
            "diverging": {"color": "C1", "mfc": "white", "label": "no finite estimate"},
            "penalized": {"color": "C1", "mfc": "white", "label": "set by the penalty"},
            "reference": {"color": "0.4", "marker": "s", "label": "reference level"},
            "offset": {"color": "0.4", "marker": "|", "label": "offset, held fixed"},
            "aliased": {
                "color": "0.4",
                "marker": "x",
                "label": "aliased, held at zero",
            },
        }
        for name, style in styles.items():
            chosen = status == name
            if chosen.any():
                style = {"marker": "o", "markersize": 5, "linestyle": "", **style}
                ax.hlines(rows[chosen], lower[chosen], upper[chosen], style["color"])
                ax.plot(estimate[chosen], rows[chosen], **style)
        for end, bound, arrow in ((lower, values[0], "<"), (upper, values[2], ">")):
            unbounded = np.isinf(bound)
            if unbounded.any():
                ax.plot(end[unbounded], rows[unbounded], arrow, color="C1")
        if (status != "ok").any():
            ax.legend(fontsize="small")


def _shorten(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
