"""A bracketing line search for convex objectives."""

import math

import numpy as np

from .._linalg.factor import Cholesky
from .._linalg.precision import SUM_ROUNDING, THIRD_PRECISION
from .._typing import Array
from .objective import Objective, Point

_MAX_TRIALS = 80
_LONGEST_STEP = 64.0
_GROWTH = 4
_DEEPEST_CUT = 0.1
# On an exponential tail a Newton step leaves 1/e of the slope: go further there.
_STILL_STEEP = 0.3
# Armijo's condition, with its customary constant.
SUFFICIENT_DECREASE = 1e-4
_STILL_STEEP_IN_BRACKET = 0.9


def search_line(
    objective: Objective,
    start: Point,
    step: Array,
    curvature: bool,
    may_diverge: bool = False,
) -> Point | None:
    """Return a lower point along ``step``, or None if rounding hides any progress.

    ``curvature`` asks for second derivatives at the full step, which is usually taken.
    With ``may_diverge``, a point that separates the classes ends the search.
    """
    first_slope = float(start.gradient.dot(step))
    rounding = SUM_ROUNDING * abs(start.value)
    if objective.penalty.needs_hessian and isinstance(start.curvature, Cholesky):
        # A determinant loses digits to columns that are nearly redundant.
        rounding += min(SUM_ROUNDING * start.curvature.inflation, THIRD_PRECISION)
    short, long, length = 0.0, np.inf, 1.0
    best = None
    for trial in range(_MAX_TRIALS):
        theta = start.theta + length * step
        point = objective.evaluate(theta, curvature and trial == 0)
        rise = point.value - start.value
        slope = float(point.gradient.dot(step)) if math.isfinite(rise) else np.inf
        lower = rise <= SUFFICIENT_DECREASE * length * first_slope
        # Once values are lost in rounding, slopes still tell which way is down.
        if lower or (rise <= rounding and slope <= -0.9 * first_slope):
            if best is not None and point.value > best.value + rounding:
                break
            best = point
            steep = _STILL_STEEP if math.isinf(long) else _STILL_STEEP_IN_BRACKET
            if slope >= steep * first_slope or length >= _LONGEST_STEP:
                break
            if may_diverge and point.separates:
                break
            short = length
        elif -first_slope < rounding and rise <= rounding:
            break
        else:
            long = length
        if math.isinf(long):
            length *= _GROWTH
        elif short == 0:
            length *= _kink(rise, length * first_slope, length * slope)
        else:
            length = (short + long) / 2
    return best


def _kink(rise: float, first_slope: float, last_slope: float) -> float:
    """Return the share of a failed step to try next.

    That is where the tangents at its ends meet, since a row on the wrong side adds a
    loss that is nearly linear. A far steeper rise says only that the step was long.
    """
    if not 0 < last_slope < np.inf or last_slope > 4 * rise > -40 * first_slope:
        return _DEEPEST_CUT
    meeting = (last_slope - rise) / (last_slope - first_slope)
    return min(max(meeting, _DEEPEST_CUT**2), 0.5)
