"""A bracketing line search for convex objectives."""

import numpy as np

from .._linalg.precision import SUM_ROUNDING
from .._typing import Array
from .objective import Objective, Point

_MAX_TRIALS = 80
_LONGEST_STEP = 64.0
# On an exponential tail a Newton step leaves 1/e of the slope: go further there.
_STILL_STEEP = 0.3
# Armijo's condition, with its customary constant.
SUFFICIENT_DECREASE = 1e-4
_STILL_STEEP_IN_BRACKET = 0.9


def search_line(
    objective: Objective, start: Point, step: Array, curvature: bool
) -> Point | None:
    """Return a lower point along ``step``, or None if rounding hides any progress.

    ``curvature`` asks for second derivatives at the full step, which is usually taken.
    """
    first_slope = start.gradient @ step
    rounding = SUM_ROUNDING * abs(start.value)
    short, long, length = 0.0, np.inf, 1.0
    best = None
    for trial in range(_MAX_TRIALS):
        theta = start.theta + length * step
        point = objective.evaluate(theta, curvature and trial == 0)
        rise = point.value - start.value
        slope = point.gradient @ step if np.isfinite(rise) else np.inf
        lower = rise <= SUFFICIENT_DECREASE * length * first_slope
        # Once values are lost in rounding, slopes still tell which way is down.
        if lower or (rise <= rounding and slope <= -0.9 * first_slope):
            best = point
            steep = _STILL_STEEP if np.isinf(long) else _STILL_STEEP_IN_BRACKET
            if slope >= steep * first_slope or length >= _LONGEST_STEP:
                break
            if point.separates and not objective.penalty:
                break
            short = length
        elif -first_slope < rounding and rise <= rounding:
            break
        else:
            long = length
        if np.isinf(long):
            length *= 4
        elif short == 0 and not rise < -10 * length * first_slope:
            length /= 10
        else:
            length = (short + long) / 2
    return best
