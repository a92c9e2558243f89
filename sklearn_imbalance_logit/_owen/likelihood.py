"""Profile-likelihood bounds for one coordinate that has no finite estimate.

A fitted model keeps no rows, so each bound is tabulated during ``fit``, at fixed
drops of the log-likelihood from its supremum.
"""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.special import chdtri

from .._numerics.newton import Control, Status, minimize
from .._numerics.objective import Objective
from .._numerics.types import Array

_USUAL_DROP = chdtri(1, 0.05) / 2
# From a confidence level of 38% to one of 1 - 3e-8.
DROPS = _USUAL_DROP * 2.0 ** (np.arange(-32, 25) / 8)

_MAX_REFITS = 40
_REFIT = Control(tol=1e-4, max_iter=60, needs_optimum=False)
# Each drop to visit, and how near to come to it, in logarithms.
_AIMS = ((DROPS[0] / 1.3, 0.26), (_USUAL_DROP, 0.02), (5, 0.3), (DROPS[-1] * 1.3, 0.26))


def profile_by_refits(
    objective: Objective, start: Array, term: int, side: int, infimum: float
) -> Array:
    """Tabulate the bound of a term that runs off towards ``side``.

    The logarithm of the drop is nearly linear in the term, so Newton's method on it
    reaches each aim in a refit or two. ``objective`` carries the weak prior, which
    sets the size of blind steps and is otherwise left out.
    """
    stride = objective.penalty[term] ** -0.5 if term else 2.5
    free = objective.free[objective.free != term]
    held = replace(objective, penalty=np.zeros(len(start)), free=free)
    theta, curvature = start.copy(), None
    nodes: list[tuple[float, float, float]] = []
    aims = list(_AIMS)
    for _ in range(_MAX_REFITS):
        point = held.evaluate(theta, curvature is None or not held.costly)
        refit = minimize(held, point, _REFIT, curvature)
        if refit.status is not Status.CONVERGED:
            break
        theta, curvature = refit.theta.copy(), refit.point.curvature
        drop, slope = refit.point.value - infimum, refit.point.gradient[term]
        if drop < 1e-3 or slope * side >= 0:
            theta[term] -= side * stride
            stride *= 2
            continue
        nodes.append((np.log(drop), theta[term], drop / slope))
        while aims and abs(np.log(aims[0][0] / drop)) < aims[0][1]:
            aims.pop(0)
        if not aims:
            break
        theta[term] += np.clip(np.log(aims[0][0] / drop), -3, 3) * drop / slope
    return _tabulate(nodes, side)


def _tabulate(nodes: list[tuple[float, float, float]], side: int) -> Array:
    table = np.full(len(DROPS), -side * np.inf)
    if len(nodes) > 1:
        log_drop, value, slope = np.transpose(nodes)
        order = np.unique(log_drop.round(3), return_index=True)[1]
        if len(order) > 1:
            spline = CubicHermiteSpline(log_drop[order], value[order], slope[order])
            reached = np.log(DROPS) <= spline.x[-1]
            table[reached] = spline(np.maximum(np.log(DROPS[reached]), spline.x[0]))
    return table


def profile_of_level(expected: float, size: float, variance: float) -> Array:
    """Tabulate the upper bound of the log odds ratio of a level with no events.

    At a coefficient of zero the level's ``size`` rows have odds that sum to
    ``expected``, and the other rows fix their score to within ``variance``. Moving
    ``m`` events into the level costs a binomial term there, and a Poisson term on
    the ``1 / variance`` events that they are taken from. With a single factor under
    the limit, this is the exact profile.
    """
    most = min(size, 1 / variance)
    moved = -most * np.expm1(-np.geomspace(1e-2, 30 * most, 400) / most)
    lost, within = np.log1p(-moved * variance), np.log1p(-moved / size)
    drop = -size * within - (moved * variance + lost) / variance
    value = np.log(moved / expected) - within - lost
    return np.interp(np.log(DROPS), np.log(drop), value, right=np.inf)


def read_bounds(table: Array, confidence_level: float) -> Array:
    """Interpolate each row of a table of bounds. NaN or infinity means unbounded."""
    drop = max(chdtri(1, 1 - confidence_level) / 2, DROPS[0])
    position = np.interp(np.log(drop), np.log(DROPS), np.arange(len(DROPS)))
    below = min(int(position), len(DROPS) - 2)
    share = position - below
    with np.errstate(invalid="ignore"):
        bounds = table[:, below] * (1 - share) + table[:, below + 1] * share
    return bounds if drop <= DROPS[-1] else bounds * np.nan
