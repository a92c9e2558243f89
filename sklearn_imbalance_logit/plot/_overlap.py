"""The plot of how the majority overlaps the events."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax

from .._owen.estimator import OwenLimitLogisticRegression
from .._typing import Array
from .._validation.labels import mark_class
from .._validation.pipelines import transform, unwrap
from .._validation.weights import check_weights
from ._canvas import axes, plain, read_feature

# The axis leaves out this share of each distribution at each end.
_TRIMMED = 0.002


class OverlapDisplay:
    """The distributions of the majority, the tilted majority and the events.

    The limit tilts the majority's weights until its mean is the events'. It can be
    trusted when the tilted majority looks like the events and rests on many rows.

    Parameters
    ----------
    values : ndarray of shape (n_rows,)
        Each row's place on the horizontal axis.
    scores : ndarray of shape (n_rows,)
        Each row's log-odds of the rare class.
    is_event : ndarray of shape (n_rows,)
        Which rows are events.
    weight : ndarray of shape (n_rows,)
        The rows' positive weights.
    label : str
        What ``values`` are.

    Attributes
    ----------
    tilt : ndarray of shape (n_majority,)
        Each majority row's share of the tilt.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        *,
        values: Array,
        scores: Array,
        is_event: Array,
        weight: Array,
        label: str,
    ) -> None:
        self.values = values
        self.is_event = is_event
        self.weight = weight
        self.label = label
        self.tilt = softmax((scores + np.log(weight))[~is_event])

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        feature: str | int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the overlap of some rows under a fitted model.

        Parameters
        ----------
        estimator : OwenLimitLogisticRegression, or a pipeline that ends in one
            The fitted model.
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows, usually those of ``fit``.
        y : array-like of shape (n_rows,)
            Their labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Their weights.
        feature : str or int, default=None
            A column of ``X`` to show in place of the score.
        ax : matplotlib Axes, default=None
            By default a new figure.

        Returns
        -------
        OverlapDisplay
            The display, already drawn.
        """
        heads, model = unwrap(estimator, OwenLimitLogisticRegression)
        labels = model.classes_.tolist()
        rare = labels.index(model.rare_class_)
        scores = model.decision_function(transform(heads, X)) * (1 if rare else -1)
        is_event = mark_class(y, len(scores), model.classes_, rare)
        weight = check_weights(sample_weight, len(scores))
        weight = np.ones(len(scores)) if weight is None else weight
        values, label = scores, f"Log-odds of {labels[rare]!r}"
        if feature is not None:
            values, label = read_feature(X, feature)
        kept = (weight > 0) & np.isfinite(values)
        if len(np.unique(is_event[kept])) < 2:
            raise ValueError("An overlap needs rows of both classes.")
        return cls(
            values=values[kept],
            scores=scores[kept],
            is_event=is_event[kept],
            weight=weight[kept],
            label=label,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default a new figure.

        Returns
        -------
        OverlapDisplay
            This display.
        """
        ax = axes(ax)
        self.ax_, self.figure_ = ax, ax.figure
        majority, events = self.values[~self.is_event], self.values[self.is_event]
        groups = [
            (majority, self.weight[~self.is_event]),
            (majority, self.tilt),
            (events, self.weight[self.is_event]),
        ]
        styles: list[dict[str, Any]] = [
            {
                "color": "0.8",
                "fill": True,
                "label": f"majority ({len(majority):,} rows)",
            },
            {"color": "C0", "linewidth": 2, "label": "tilted majority"},
            {"color": "C1", "linewidth": 2, "label": f"events ({len(events):,} rows)"},
        ]
        ends = np.array([_bulk(*group) for group in groups])
        n_bins = int(np.clip(2 * np.sqrt(len(events)), 15, 50))
        edges = np.histogram_bin_edges(ends, n_bins)
        for (values, weight), style in zip(groups, styles, strict=True):
            inside = np.clip(values, edges[0], edges[-1])
            shares = np.histogram(inside, edges, weights=weight / weight.sum())[0]
            ax.stairs(shares, edges, **style)
        carriers = np.searchsorted(np.cumsum(np.sort(self.tilt)[::-1]), 0.5) + 1
        ax.set_title(
            f"Half of the tilt rests on {carriers:,} of {len(majority):,} rows; "
            f"the heaviest has {100 * self.tilt.max():.2g}%",
            fontsize="medium",
        )
        ax.set(xlabel=plain(self.label), ylabel="Share of each group")
        ax.legend()
        return self


def _bulk(values: Array, weight: Array) -> Array:
    order = np.argsort(values)
    shares = np.cumsum(weight[order]) / weight.sum()
    return values[order[np.searchsorted(shares, [_TRIMMED, 1 - _TRIMMED])]]
