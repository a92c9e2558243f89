"""How the bound of a diverging term allows for the design."""

from dataclasses import replace

import numpy as np

from ..._glm.fit import Fit
from ..._typing import Array
from ..scores import ScoreSums
from .separated import Separated

# With less curvature for each term, the other rows are all but separated, and their
# slopes are inflated. With more, a design effect would show only an odd row.
_LEAST_CURVATURE = 2


def design_effects(fit: Fit, sandwich: Array) -> tuple[float, float]:
    """Return the design effect on the event rate, and that of any overfitting.

    The second is Rao and Scott's mean ratio of the sandwich to the model's covariance.
    """
    ratios = fit.factor.to_white(fit.factor.to_white(sandwich).T).diagonal()
    overfitted = fit.hessian[0, 0] < _LEAST_CURVATURE * len(fit.objective.free)
    return max(ratios[0], 1), max(ratios[len(ratios) > 1 :].mean() * overfitted, 1)


def as_trials(
    separated: Separated, overlap: ScoreSums | None, frequency: bool, unit: float
) -> Separated:
    """Reweight separated rows so that each trial counts as ``unit``.

    Rows of one class show nothing of how alike a group's are. So those of a group that
    move together are one trial. Without groups, a row with a sampling weight is one.
    """
    block, weights = separated.sample.block, separated.weights
    trials = separated.sample.expansion
    if block.groups is not None:
        pattern = (separated.rays != 0) @ np.sin(
            np.arange(1, separated.rays.shape[1] + 1)
        )
        keys = np.unique(block.groups, return_inverse=True)[1] + 1j * pattern
        cell = np.unique(keys, return_inverse=True)[1]
        # A row of a subsample also stands for others, which are in other groups.
        trials = weights / (np.bincount(cell, weights)[cell] - weights + block.weights)
    if overlap is not None and not frequency:
        # The class that is missing would have been sampled at its own rate.
        typical = overlap.squared_weights / overlap.weights
        trials = trials * (typical / typical[::-1])[block.is_event.view(np.int8)]
    return replace(separated, weights=unit * trials)
