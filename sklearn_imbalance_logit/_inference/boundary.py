"""The design effect on the bound of a diverging term."""

import numpy as np

from .._data.groups import membership
from .._glm.fit import Fit
from .._typing import Array
from .scores import ScoreSums
from .subsample import Subsample

# With less curvature for each term, the other rows are all but separated, and their
# slopes are inflated. With more, a design effect would show only an odd row.
_LEAST_CURVATURE = 2


def design_effects(
    separated: Subsample, bears: Array, overlap: ScoreSums | None, frequency: bool
) -> Array:
    """Return the weight that counts as one trial, on the rows that bear on each term.

    Rows of one class show nothing of how alike a group's are, so a group is one trial.
    That makes it Kish's ratio for the groups' weights. Sampling weights may differ by
    class, and the class that is missing would have had its own.
    """
    block, weights = separated.block, separated.weights
    if block.groups is None and frequency:
        return np.ones(len(bears))
    trials = weights
    if overlap is not None and not frequency:
        typical = overlap.squared_weights / overlap.weights
        trials = weights * (typical[::-1] / typical)[block.is_event.view(np.int8)]
    groups = np.arange(len(block)) if block.groups is None else block.groups
    members = membership(groups)[1]
    squares = ((members * weights) @ bears.T) * ((members * trials) @ bears.T)
    # A row of a subsample stands for others, which are not in its own group.
    apart = bears @ (weights * trials * (1 - 1 / separated.expansion))
    return (squares.sum(axis=0) - apart) / (bears @ weights)


def overfitting_effect(fit: Fit, sandwich: Array) -> float:
    """Return Rao and Scott's mean design effect, if the finite slopes are overfitted.

    Otherwise return zero.
    """
    if fit.hessian[0, 0] >= _LEAST_CURVATURE * len(fit.objective.free):
        return 0.0
    ratios = fit.factor.to_white(fit.factor.to_white(sandwich).T)
    return float(ratios.diagonal()[len(ratios) > 1 :].mean())
