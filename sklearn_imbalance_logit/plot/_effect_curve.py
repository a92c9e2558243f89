"""The plot of one variable's part in the log-odds."""

from typing import Any, Self

import numpy as np

from .._design.features import show_value
from .._inference.summary import Summary
from .._owen.estimator import OwenLimitLogisticRegression
from .._validation.pipelines import unwrap
from ._canvas import axes, plain

_MOST_TICKS = 12
# An axis is logarithmic if the median is under this share of the way along it.
_SKEWED = 0.1


class EffectCurveDisplay:
    """A variable's curve with its band, a factor's levels, or a pair's heat map.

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
            places = np.arange(len(x))
            ax.vlines(places, *table[1:], "C0")
            ax.plot(places, table[0], "o", color="C0")
            _set_ticks(ax.xaxis, self.curve.terms, 5 * _MOST_TICKS)
            return
        known = ~np.isnan(x)
        estimate, lower, upper = (each[known] for each in table)
        ax.fill_between(x[known], lower, upper, color="C0", alpha=0.25, linewidth=0)
        ax.plot(x[known], estimate, color="C0")
        if (
            np.median(x[known]) - np.nanmin(x) < _SKEWED * np.ptp(x[known])
            and np.nanmin(x) >= 0
        ):
            ax.set_xscale("symlog", linthresh=np.quantile(x[x > 0], 0.1))
            ax.set_xlim(np.nanmin(x), np.nanmax(x))
        if not known.all():
            ax.axhline(table[0][~known][0], color="C1", linestyle="--", label="missing")
            ax.legend(fontsize="small")

    def _draw_pair(self, ax: Any) -> Any:
        """Give each point a cell of the same size, since they follow the quantiles."""
        columns = self.curve.columns
        across, up = (
            np.array(list(map(show_value, columns[key])))
            for key in ("value", "second_value")
        )
        width = np.argmax(np.append(across[1:] != across[0], True)) + 1
        heights = columns["estimate"].reshape(-1, width).T
        most = np.abs(heights).max() or 1
        image = ax.imshow(
            heights, "RdBu_r", vmin=-most, vmax=most, origin="lower", aspect="auto"
        )
        _set_ticks(ax.xaxis, across[::width].tolist(), _MOST_TICKS)
        _set_ticks(ax.yaxis, up[:width].tolist(), _MOST_TICKS)
        return image


def _set_ticks(axis: Any, labels: list[str], most: int) -> None:
    places = np.unique(np.linspace(0, len(labels) - 1, most).round().astype(int))
    slanted = axis.axis_name == "x" and sum(len(labels[i]) for i in places) > 30
    style = {"rotation": 45, "ha": "right"} if slanted else {}
    axis.set_ticks(places, [plain(labels[i]) for i in places], **style)
