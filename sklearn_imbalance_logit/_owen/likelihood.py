"""Profile-likelihood bounds for one coordinate that has no finite estimate.

A fitted model keeps no rows, so each bound is tabulated during ``fit``, at fixed
drops of the log-likelihood from its supremum. On the boundary that drop is minus the
log of the chance of such data, so a level of ``1 - alpha`` calls for ``-log(alpha)``,
as in the rule of three. Half the chi-squared quantile would miss 15% of the time.
"""

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from .._data.dataset import Dataset
from .._glm.newton import Control, Status, minimize
from .._glm.objective import Objective
from .._glm.penalties import ridge
from .._glm.separation import find_separation
from .._typing import Array
from .regime import Fit

_USUAL_DROP = np.log(20)
# From a confidence level of 31% to one of 1 - 4e-8.
DROPS = _USUAL_DROP * 2.0 ** (np.arange(-24, 21) / 8)

# The logarithm of a drop, the term's value there, and its derivative in that logarithm.
Node = tuple[float, float, float]

_MAX_REFITS = 40
_REFIT = Control(tol=1e-4, max_iter=60)
# Each drop to visit, and how near to come to it, in logarithms.
_AIMS = ((DROPS[0] / 1.3, 0.26), (_USUAL_DROP, 0.02), (7, 0.3), (DROPS[-1] * 1.3, 0.26))


def profile_by_refits(data: Dataset, fit: Fit, term: int, side: int) -> Array:
    """Tabulate the bound of a term that runs off towards ``side``.

    The logarithm of the drop is nearly linear in the term, so Newton's method on it
    reaches each aim in a refit or two. The weak prior sets the size of blind steps,
    and is otherwise left out.
    """
    objective, plain = fit.objective, fit.separation.fit
    infimum = plain.point.value if plain else 0.0
    stride = objective.penalty.precision[term] ** -0.5 if term else 2.5
    # Rows that the other terms can separate cost nothing, wherever this one is held.
    others = objective.free[objective.free != term]
    rest = find_separation(data, objective.loss, others, _REFIT)
    if rest.fit is None:
        return _tabulate([], side)
    theta = rest.fit.theta.copy()
    held = Objective(rest.overlap.rows, objective.loss, ridge(data, 0), rest.kept)
    nodes: list[Node] = []
    aims = list(_AIMS)
    for _ in range(_MAX_REFITS):
        point = held.evaluate(theta, True)
        refit = minimize(held, point, _REFIT)
        if refit.status is not Status.CONVERGED:
            break
        theta = refit.theta.copy()
        drop, slope = refit.point.value - infimum, refit.point.gradient[term]
        if drop < 1e-3 or slope * side >= 0:
            theta[term] -= side * stride
            stride *= 2
            continue
        nodes.append((np.log(drop), theta[term], drop / slope))
        aims = [(aim, near) for aim, near in aims if abs(np.log(aim / drop)) >= near]
        if not aims:
            break
        theta[term] = _next_value(nodes, np.log(aims[0][0]), 2 * stride)
    return _tabulate(nodes, side)


def _next_value(nodes: list[Node], aim: float, longest: float) -> float:
    """Step from the node nearest the aim, and stay between those that bracket it."""
    log_drop, value, slope = min(nodes, key=lambda node: abs(node[0] - aim))
    step = np.clip(aim - log_drop, -3, 3) * slope
    below = max((node for node in nodes if node[0] < aim), default=None)
    above = min((node for node in nodes if node[0] >= aim), default=None)
    if below and above:
        share = (value + step - below[1]) / (above[1] - below[1])
        return value + step if 0 < share < 1 else (below[1] + above[1]) / 2
    reach = max(longest, np.ptp([node[1] for node in nodes]))
    return value + np.clip(step, -reach, reach)


def _tabulate(nodes: list[Node], side: int) -> Array:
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
    drop = max(-np.log1p(-confidence_level), DROPS[0])
    position = np.interp(np.log(drop), np.log(DROPS), np.arange(len(DROPS)))
    below = min(int(position), len(DROPS) - 2)
    share = position - below
    with np.errstate(invalid="ignore"):
        bounds = table[:, below] * (1 - share) + table[:, below + 1] * share
    return bounds if drop <= DROPS[-1] else bounds * np.nan
