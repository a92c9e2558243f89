"""Fit an objective from the caller's start, or from one that a subsample supplies."""

import numpy as np

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._linalg.precision import HALF_PRECISION
from .._typing import Array
from .losses import Loss, Sums
from .newton import Control, Solution, Status, minimize
from .objective import Objective, Point
from .penalties import Ridge
from .wide import Sparsity, cheapest, has_firm_ridge, prefers_products, widened

_SAMPLE_TOL = 0.05
_SAMPLE_ITERATIONS = 12
# In events' worth of information. It holds a subsample that happens to be separated.
_SAMPLE_RIDGE = 0.1


def solve(
    data: Dataset,
    objective: Objective,
    control: Control,
    start: Array | None = None,
    *,
    may_diverge: bool = False,
) -> Solution:
    """Minimise an objective over the data's rows, holding an offset's slope at 1.

    A ``start`` is used only if it fits better than having no slopes.
    """
    if has_firm_ridge(objective) and (objective.wide or prefers_products(data)):
        smaller = cheapest(objective, Sparsity.of(objective, data.held, data.frequency))
        solution = solve_smaller(data, objective, smaller, control, start)
        return widened(solution, smaller, objective)
    null = _null_parameters(data, objective)
    if start is not None:
        point = objective.evaluate(with_held(data, objective, start), True)
        if point.value <= _null_value(data, objective, null):
            return minimize(objective, point, control, may_diverge=may_diverge)
    plain = data.offset is None and isinstance(objective.penalty, Ridge)
    if objective.wide or not (plain and data.counts.all()):
        point = objective.evaluate(null, True)
    elif data.sample is None:
        point = objective.penalized(_null_point(data, objective.loss, null))
    else:
        rough, complete = _fit_sample(data, objective, null, control)
        point = objective.evaluate(
            rough.theta, not (complete and objective.has_costly_hessian)
        )
        ceiling = _null_value(data, objective, null)
        if rough.status is Status.CONVERGED and point.value <= ceiling:
            curvature = rough.point.curvature
            return minimize(objective, point, control, curvature, may_diverge)
        point = objective.evaluate(null, True)
    return minimize(objective, point, control, may_diverge=may_diverge)


def _null_parameters(data: Dataset, objective: Objective) -> Array:
    """Return the fit in which every free slope is zero."""
    null = data.held.copy()
    if objective.free_intercept:
        null[0] = data.null_intercept
    return null


def solve_smaller(
    data: Dataset,
    whole: Objective,
    smaller: Objective,
    control: Control,
    start: Array | None,
) -> Solution:
    """Minimise an objective's smaller form, from a start in the whole's coordinates."""
    starts = [_null_parameters(data, whole)]
    starts += [] if start is None else [with_held(data, whole, start)]
    points = (smaller.evaluate(smaller.made_by.from_raw(each), True) for each in starts)
    return minimize(smaller, min(points, key=lambda point: point.value), control)


def with_held(data: Dataset, objective: Objective, start: Array) -> Array:
    """Return a start with the coordinates that are not free at their fixed values."""
    theta = data.held.copy()
    theta[objective.free] = start[objective.free]
    return theta


def _null_value(data: Dataset, objective: Objective, theta: Array) -> float:
    """Return the objective where every slope is zero, without a pass if possible."""
    if data.offset is not None or objective.penalty.needs_hessian:
        return objective.evaluate(theta, False).value
    classes = Block(np.empty((2, 0)), np.array([False, True]), data.totals)
    value = objective.loss.terms(classes, np.full(2, theta[0])).value
    sums = Sums(value, np.zeros(len(theta)), np.zeros(()), 0, 0, 0)
    value = objective.loss.completed(theta, sums, theta, False)[1].value
    return value + objective.penalty.terms(theta, None)[0]


def _null_point(data: Dataset, loss: Loss, theta: Array) -> Point:
    """Evaluate the loss where every slope is zero, from the classes' Gram matrices."""
    classes = Block(np.empty((2, 0)), np.array([False, True]), data.totals)
    value, slope, curvature = loss.terms(classes, np.full(2, theta[0]))
    gradient = slope / data.totals @ data.grams[:, 0]
    shares = curvature / data.totals
    hessian = shares[0] * data.grams[0] + shares[1] * data.grams[1]
    sums = loss.completed(theta, Sums(value, gradient, hessian, 0, 0, 0), theta, False)[
        1
    ]
    return Point(theta, sums.value, sums.gradient, hessian=hessian)


def _fit_sample(
    data: Dataset, objective: Objective, theta: Array, control: Control
) -> tuple[Solution, bool]:
    """Fit the columns that vary in the subsample, and say whether all of them do."""
    null, penalty = _null_point(data, objective.loss, theta), objective.penalty
    assert null.hessian is not None
    assert data.sample is not None
    assert isinstance(penalty, Ridge)
    square = null.hessian.diagonal() / null.hessian[0, 0]
    variance = np.maximum(square - (null.hessian[0] / null.hessian[0, 0]) ** 2, 0)
    varies = variance > HALF_PRECISION * square
    varies[0] = True
    free = objective.free[varies[objective.free]]
    if penalty.mixing is None:
        penalty = Ridge(penalty.precision + _SAMPLE_RIDGE * variance)
    held = Objective(data.sample, objective.loss, penalty, free)
    rough = Control(_SAMPLE_TOL, _SAMPLE_ITERATIONS, control.scale, needs_optimum=False)
    solution = minimize(held, held.penalized(null), rough)
    return solution, len(free) == len(objective.free)
