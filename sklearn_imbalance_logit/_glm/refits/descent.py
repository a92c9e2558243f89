"""Minimise many convex functions at once, by Newton and BFGS steps in a trust region.

The coordinates should be whitened, since the identity is the first guess at each
Hessian. Each function stops by itself, so no result depends on the rest of the batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._linalg.matrices import row_dots
from ..._linalg.precision import SUM_ROUNDING, TINY
from ..._typing import Array
from ..line_search import SUFFICIENT_DECREASE
from .bfgs import Inverses, padded
from .walls import Walls

# From the functions' positions in the batch, a point for each, and whether Hessians
# are wanted: their values, gradients and Hessians.
Evaluate = Callable[[Array, Array, bool], tuple[Array, Array, Array | None]]

_FIRST_RADIUS = 4.0
# At this score a wall's loss is under any tolerance, and its curvature plain to see.
_FOOT_OF_WALL = -9.0


@dataclass(frozen=True)
class Stopping:
    """A function is done once its squared decrement is under ``atol + rtol * value``.

    It is also done under ``floor``, and is not tried if it starts above its
    ``ceiling``. Hessians are formed every ``period`` iterations.
    """

    atol: float
    rtol: float
    max_iter: int
    period: int
    floor: float = -np.inf
    ceiling: Array | float = np.inf


class Minima(NamedTuple):
    """Each function's point and value, after one last step that was not evaluated.

    Under a constraint, ``multipliers`` and ``tangents`` are their derivatives as the
    constraint moves along its normal.
    """

    points: Array
    values: Array
    converged: Array
    multipliers: Array
    tangents: Array


# A trial step may overflow, and is then refused.
@np.errstate(all="ignore")
def descend(
    evaluate: Evaluate,
    starts: Array,
    stopping: Stopping,
    normals: Array | None = None,
    walls: Walls | None = None,
) -> Minima:
    """Minimise each function from its start, at right angles to its normal if any."""
    count, every_time = len(starts), stopping.period == 1
    normals = np.zeros(starts.shape) if normals is None else normals
    minima = Minima(
        starts.copy(),
        np.empty(count),
        np.zeros(count, dtype=bool),
        np.zeros(count),
        normals.copy(),
    )
    values, gradients, hessians = evaluate(np.arange(count), starts, every_time)
    minima.values[:] = values
    index: Array = np.flatnonzero(values < stopping.ceiling)
    # Each function's gradient stands above its normal.
    pairs = np.stack([gradients[index], normals[index]], axis=1)
    points, values = starts[index], values[index]
    hessians = None if hessians is None else hessians[index]
    inverses, radius = Inverses(None), np.full(len(index), _FIRST_RADIUS)
    for iteration in range(1, stopping.max_iter + 2):
        images = inverses.times(pairs) if hessians is None else _solve(hessians, pairs)
        step, multiplier, tangent = _constrained_step(images, pairs)
        fall = -row_dots(pairs[:, 0], step)
        near = np.abs(fall) <= stopping.atol + stopping.rtol * values
        if walls is not None:
            near &= walls.are_settled(points, step)
        done = near | (values < stopping.floor)
        leaving = done | (radius < SUM_ROUNDING) | (iteration > stopping.max_iter)
        if leaving.any():
            results = points + near[:, None] * step, values - near * fall / 2
            for column, new in zip(
                minima, (*results, done, multiplier, tangent), strict=True
            ):
                column[index[leaving]] = new[leaving]
            going = np.flatnonzero(~leaving)
            state = index, points, values, pairs, radius, step, fall
            index, points, values, pairs, radius, step, fall = (a[going] for a in state)
            hessians = None if hessians is None else hessians[going]
            inverses.keep(going)
        if not len(index):
            break
        length = np.sqrt(row_dots(step, step))
        share = np.minimum(radius / length, 1)
        step *= share[:, None]
        trial, gradients, fresh = evaluate(index, points + step, every_time)
        rise = trial - values
        good = rise <= -SUFFICIENT_DECREASE * share * fall
        if fresh is not None and hessians is not None:
            hessians[good] = fresh[good]
        else:
            inverses.update(step, np.where(good[:, None], gradients - pairs[:, 0], 0))
        points[good] += step[good]
        values[good], pairs[good, 0] = trial[good], gradients[good]
        if not every_time and iteration % stopping.period == 0:
            inverses = Inverses(evaluate(index, points, True)[2])
        # After a failure, the least of the parabola through what is known.
        back = np.fmax(share * fall / (2 * (rise + share * fall)), 0.1)
        radius = share * length * np.where(good, 4, np.minimum(back, 0.5))
        radius[good & (share == 1)] += _FIRST_RADIUS
        if walls is not None:
            room = walls.room(points, step, _FOOT_OF_WALL)
            hit = ~good & (room < 1)
            radius[hit] = (room * share * length)[hit]
    return minima


def _solve(hessians: Array, pairs: Array) -> Array:
    return np.linalg.solve(padded(hessians), pairs.transpose(0, 2, 1)).transpose(
        0, 2, 1
    )


def _constrained_step(images: Array, pairs: Array) -> tuple[Array, Array, Array]:
    """Return Newton's step, the constraint's multiplier, and the minimum's tangent."""
    tangent = images[:, 1] / (row_dots(pairs[:, 1], images[:, 1]) + TINY)[:, None]
    multiplier = row_dots(pairs[:, 0], tangent)
    step = multiplier[:, None] * images[:, 1] - images[:, 0]
    # Rounding must not move a constraint, since a wall may lie just beyond it.
    return step - row_dots(step, pairs[:, 1])[:, None] * tangent, multiplier, tangent
