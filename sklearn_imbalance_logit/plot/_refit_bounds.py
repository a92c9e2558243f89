"""The plot of SMP between its two refits."""

from typing import Any, Self

import numpy as np
from scipy.special import expit

from .._minimax.logistic.classifier import SampleMinimaxClassifier
from .._typing import Array
from .._validation.pipelines import transform, unwrap
from ._canvas import axes, plain, read_feature

# With probabilities mostly under this, the axis is logarithmic.
_RARE = 0.05
_SMALLEST_SHOWN = 1e-8


class RefitBoundsDisplay:
    """SMP's probability between those of its two refits, beside the plug-in's.

    Parameters
    ----------
    probability : ndarray of shape (n_rows,)
        SMP's probability of the rare class.
    bounds : ndarray of shape (n_rows, 2)
        The lower and the higher refit's.
    plug_in : ndarray of shape (n_rows,)
        That of the fit with no added row, under the same ``shift_``.
    values : ndarray of shape (n_rows,)
        Each row's place on the horizontal axis.
    label : str
        What ``values`` are.
    event : label
        The rare class.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.
    """

    def __init__(
        self,
        *,
        probability: Array,
        bounds: Array,
        plug_in: Array,
        values: Array,
        label: str,
        event: Any,
    ) -> None:
        self.probability = probability
        self.bounds = bounds
        self.plug_in = plug_in
        self.values = values
        self.label = label
        self.event = event

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, *, feature: str | int | None = None, ax: Any = None
    ) -> Self:
        """Plot the refits for some rows.

        Parameters
        ----------
        estimator : SampleMinimaxClassifier, or a pipeline that ends in one
            The fitted model.
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to score. A few hundred read best.
        feature : str or int, default=None
            A column of ``X`` for the horizontal axis. By default the rows are ranked
            by the plug-in's probability.
        ax : matplotlib Axes, default=None
            By default a new figure.

        Returns
        -------
        RefitBoundsDisplay
            The display, already drawn.
        """
        heads, model = unwrap(estimator, SampleMinimaxClassifier)
        rows, labels = transform(heads, X), model.classes_.tolist()
        rare = labels.index(model.rare_class_)
        bounds = model.predict_proba_bounds(rows)
        scores = (1 if rare else -1) * (model._linear_scores(rows) + model.shift_)
        values = scores.argsort().argsort() + 1
        label = "Rows, ranked by the plug-in's probability"
        if feature is not None:
            values, label = read_feature(X, feature)
        return cls(
            probability=model.predict_proba(rows)[:, rare],
            bounds=bounds if rare else 1 - bounds[:, ::-1],
            plug_in=expit(scores),
            values=values,
            label=label,
            event=labels[rare],
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default a new figure.

        Returns
        -------
        RefitBoundsDisplay
            This display.
        """
        ax = axes(ax)
        self.ax_, self.figure_ = ax, ax.figure
        order = np.argsort(self.values)
        values = self.values[order]
        ax.vlines(
            values,
            *self.bounds[order].T,
            color="#b5d3ea",
            linewidth=np.clip(400 / len(values), 0.5, 4),
            label="between the two refits",
        )
        ax.plot(values, self.plug_in[order], color="C1", label="plug-in")
        ax.plot(values, self.probability[order], ".", color="C0", ms=4, label="SMP")
        if np.median(self.probability) < _RARE:
            ax.set_yscale("log")
            ax.set_ylim(bottom=max(self.probability.min() / 10, _SMALLEST_SHOWN))
        ax.set_xlabel(plain(self.label))
        ax.set_ylabel(plain(f"Probability of {self.event!r}"))
        ax.legend()
        return self
