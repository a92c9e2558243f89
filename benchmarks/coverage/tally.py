"""What is recorded of each fit, and the figures that are made of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit


def holds(ends: np.ndarray, truth: Any) -> np.ndarray:
    """Return 1 where an interval holds the truth, and NaN where there is none."""
    inside = (ends[..., 0] <= truth) & (truth <= ends[..., 1])
    return np.where(np.isnan(ends[..., 0]), np.nan, inside)


def _median_ratio(ours: np.ndarray, theirs: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        ratios = np.ptp(ours, axis=-1) / np.ptp(theirs, axis=-1)
    return float(np.median(ratios[np.isfinite(ratios)]))


@dataclass
class Tally:
    """A list entry for each fit. Wald's interval is that of the model's covariance."""

    slopes: list[np.ndarray] = field(default_factory=list)
    chances: list[float] = field(default_factory=list)
    ends: list[np.ndarray] = field(default_factory=list)
    wald: list[np.ndarray] = field(default_factory=list)
    rival: list[np.ndarray] = field(default_factory=list)

    def add(self, model: Any, truth: np.ndarray, queries: np.ndarray) -> None:
        """Record a fit, given the true intercept and slopes."""
        self.ends.append(model.conf_int())
        self.wald.append(model.conf_int(kind="model", method="wald"))
        self.slopes.append(holds(self.ends[-1], truth[1:]))
        chances = expit(truth[0] + queries @ truth[1:])
        self.chances.append(
            holds(model.predict_proba_interval(queries), chances).mean()
        )

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.slopes))

    @property
    def worst(self) -> float:
        """The least coverage of a term that has an interval in half of the fits."""
        slopes = np.array(self.slopes)
        return float(
            np.nanmean(slopes[:, np.isnan(slopes).mean(axis=0) <= 0.5], 0).min()
        )

    @property
    def width(self) -> float:
        """The median ratio to Wald's width, of the intervals that are bounded."""
        return _median_ratio(np.array(self.ends), np.array(self.wald))

    def figures(self) -> list[float]:
        return [self.mean, self.worst, self.width, float(np.mean(self.chances))]
