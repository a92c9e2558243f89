"""The plot of one variable's part in the log-odds."""

from typing import Any, Self

import numpy as np

from .._design.features import MISSING, show_value
from .._inference.summary import Summary
from .._owen.estimator import OwenLimitLogisticRegression
from .._typing import Array
from .._validation.pipelines import unwrap
from ._canvas import axes, plain

_MOST_TICKS = 7
_MOST_LEVELS = 20
# Points are spread evenly if the middle half of them spans under this share of the
# axis.
_TOO_FEW_EVENTS = 0.1


class EffectCurveDisplay:
    """A variable's curve with its band, a factor's levels, or a pair's heat map.

    A skewed variable's axis follows its ranks. Of many levels, the lowest and highest
    are shown. A heat map covers every combination, whether or not any row had it.

    Parameters
    ----------
    curve : Summary
        The table to draw, from ``effect_curve``.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(self, curve: Summary) -> None:
        self.curve = curve

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        variable: Any,
        *,
        confidence_level: float = 0.95,
        event: Any = None,
        grid: Any = None,
        ax: Any = None,
    ) -> Self:
        """Plot a variable of a fitted model, in the units that the model was given.

        Parameters
        ----------
        estimator : OwenLimitLogisticRegression, or a pipeline that ends in one
            The fitted model.
        variable : str or int, or a pair of them
            A column's name or position.
        confidence_level : float, default=0.95
            The level of the band.
        event : label, default=None
            The class whose odds are shown. By default ``classes_[1]``.
        grid : array-like, or a pair of them, default=None
            The values to show. By default the levels, or the training range.
        ax : matplotlib Axes, default=None
            By default a new figure.

        Returns
        -------
        EffectCurveDisplay
            The display, already drawn.
        """
        model = unwrap(estimator, OwenLimitLogisticRegression)[1]
        return cls(
            model.effect_curve(variable, confidence_level, event=event, grid=grid)
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default a new figure.

        Returns
        -------
        EffectCurveDisplay
            This display.
        """
        ax, header = axes(ax), self.curve.header
        self.ax_, self.figure_ = ax, ax.figure
        label = plain(f"Log-odds of {header['Odds of']}")
        ax.set_xlabel(plain(header["Variable"]))
        if header["Intervals"].startswith("none") and "By" not in header:
            ax.set_title("No band: refit with intervals=True", fontsize="small")
        if "By" in header:
            ax.set_ylabel(plain(header["By"]))
            ax.figure.colorbar(self._draw_pair(ax), ax=ax, label=label)
        else:
            ax.set_ylabel(label)
            ax.axhline(0, color="0.4", linewidth=0.8, zorder=1)
            self._draw_single(ax)
        return self

    def _draw_single(self, ax: Any) -> None:
        x, *table = (
            self.curve.columns[key] for key in ("value", "estimate", "lower", "upper")
        )
        if x.dtype.kind not in "iuf" or len(x) <= 3:
            self._draw_levels(ax, np.array(table))
            return
        known = ~np.isnan(x)
        estimate, lower, upper = (each[known] for each in table)
        if np.ptp(np.quantile(x := x[known], [0.25, 0.75])) < _TOO_FEW_EVENTS * np.ptp(
            x
        ):
            _set_ticks(ax.xaxis, list(map(_short, x)), _MOST_TICKS)
            ax.set_xlabel(f"{ax.get_xlabel()}, by rank")
            x = np.arange(len(x))
        ax.fill_between(x, lower, upper, color="C0", alpha=0.25, linewidth=0)
        ax.plot(x, estimate, color="C0")
        for estimate, lower, upper in np.transpose(table)[~known]:
            ax.axhline(estimate, color="C1", linestyle="--", label="missing")
            ax.fill_between(x, lower, upper, color="C1", alpha=0.12, linewidth=0)
            ax.legend(fontsize="small")

    def _draw_levels(self, ax: Any, table: Array) -> None:
        shown = np.arange(table.shape[1])
        if len(shown) > _MOST_LEVELS:
            shown = np.delete(
                table[0].argsort(), slice(_MOST_LEVELS // 2, -_MOST_LEVELS // 2)
            )
            ax.set_xlabel(
                f"{ax.get_xlabel()}: the lowest and highest of {table.shape[1]:,}"
            )
        places = np.arange(len(shown))
        ax.vlines(places, *table[1:, shown], "C0")
        ax.plot(places, table[0, shown], "o", color="C0")
        ax.set_xlim(-0.5, len(shown) - 0.5)
        _set_ticks(ax.xaxis, [self.curve.terms[i] for i in shown], _MOST_LEVELS)

    def _draw_pair(self, ax: Any) -> Any:
        """Give each point a cell of the same size, since they follow the quantiles."""
        columns = self.curve.columns
        across = np.array(list(map(show_value, columns["value"])))
        width = np.argmax(np.append(across[1:] != across[0], True)) + 1
        heights = columns["estimate"].reshape(-1, width).T
        most = np.abs(heights).max() or 1
        image = ax.imshow(
            heights, "RdBu_r", vmin=-most, vmax=most, origin="lower", aspect="auto"
        )
        sides = (
            (ax.xaxis, ax.axvline, columns["value"][::width]),
            (ax.yaxis, ax.axhline, columns["second_value"][:width]),
        )
        for axis, line, values in sides:
            labels = list(map(_short, values))
            _set_ticks(
                axis, labels, _MOST_LEVELS if values.dtype == object else _MOST_TICKS
            )
            if labels[-1] == MISSING:
                line(len(labels) - 1.5, color="black", linewidth=1)
        return image


def _short(value: Any) -> str:
    return show_value(
        value if isinstance(value, str) or abs(value) >= 1000 else float(f"{value:.3g}")
    )


def _set_ticks(axis: Any, labels: list[str], most: int) -> None:
    places = np.unique(np.linspace(0, len(labels) - 1, most).round().astype(int))
    slanted = axis.axis_name == "x" and sum(len(labels[i]) for i in places) > 30
    style = {"rotation": 45, "ha": "right"} if slanted else {}
    axis.set_ticks(places, [plain(labels[i]) for i in places], **style)
