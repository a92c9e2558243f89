"""Fit an objective from a start that a subsample supplies."""

from dataclasses import replace

import numpy as np

from .._data.blocks import Block
from .._data.dataset import Survey
from .._typing import Array
from .losses import LimitLoss, Loss
from .newton import Control, Solution, Status, minimize
from .objective import Objective, Point

_SAMPLE_TOL = 0.05
_SAMPLE_ITERATIONS = 12
# In events' worth of information. It holds a subsample that happens to be separated.
_SAMPLE_RIDGE = 0.1


def solve(
    data: Survey, objective: Objective, control: Control, *, may_diverge: bool = False
) -> Solution:
    """Minimise an objective over the surveyed rows."""
    start = np.zeros(data.rows.n_columns + 1)
    if 0 in objective.free[:1]:
        start[0] = np.log(data.totals[1] / data.totals[0])
    if objective.wide or not data.counts.all():
        point = objective.evaluate(start, True)
    elif data.sample is None:
        point = objective.penalized(_null_point(data, objective.loss, start))
    else:
        null = _null_point(data, objective.loss, start)
        on_sample = replace(objective, rows=data.sample)
        rough, complete = _fit_sample(on_sample, null, control)
        reuse = complete and objective.costly
        point = objective.evaluate(rough.theta, not reuse)
        # With no slopes the reweighted subsample has the value of all the rows.
        ceiling = null.value + objective.penalty @ start**2 / 2
        if rough.status is Status.CONVERGED and point.value <= ceiling:
            curvature = rough.point.curvature
            return minimize(objective, point, control, curvature, may_diverge)
        point = objective.evaluate(start, True)
    return minimize(objective, point, control, may_diverge=may_diverge)


def _null_point(data: Survey, loss: Loss, theta: Array) -> Point:
    """Evaluate the loss where every slope is zero, from the classes' Gram matrices."""
    classes = Block(np.empty((2, 0)), np.array([False, True]), data.totals)
    value, slope, curvature = loss.terms(classes, np.full(2, theta[0]))
    gradient = slope / data.totals @ data.grams[:, 0]
    hessian = np.einsum("c,cij->ij", curvature / data.totals, data.grams)
    if isinstance(loss, LimitLoss):
        value, gradient = value - theta @ loss.event_sum, gradient - loss.event_sum
    return Point(theta, value, gradient, hessian=hessian)


def _fit_sample(
    objective: Objective, null: Point, control: Control
) -> tuple[Solution, bool]:
    """Fit the columns that vary in the subsample, and say whether all of them do."""
    hessian = null.hessian
    assert hessian is not None
    square = hessian.diagonal() / hessian[0, 0]
    variance = np.maximum(square - (hessian[0] / hessian[0, 0]) ** 2, 0)
    varies = variance > 1e-10 * square
    varies[0] = True
    free = objective.free[varies[objective.free]]
    penalty = objective.penalty + _SAMPLE_RIDGE * variance
    held = replace(objective, penalty=penalty, free=free)
    rough = Control(_SAMPLE_TOL, _SAMPLE_ITERATIONS, control.scale, needs_optimum=False)
    solution = minimize(held, held.penalized(null), rough)
    return solution, len(free) == len(objective.free)
