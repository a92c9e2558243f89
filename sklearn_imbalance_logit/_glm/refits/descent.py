"""Minimise many convex functions at once, by Newton and BFGS steps in a trust region.

The coordinates should be whitened, since the identity is the first guess at each
Hessian. Each function stops by itself, so no result depends on the rest of the batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._linalg.matrices import row_norms
from ..._linalg.precision import HALF_PRECISION, SUM_ROUNDING, TINY
from ..._typing import Array
from ..line_search import SUFFICIENT_DECREASE
from .bfgs import Inverses, padded
from .walls import Walls

# From the functions' positions in the batch, a point for each, and whether Hessians
# are wanted: their values, gradients and Hessians.
Evaluate = Callable[[Array, Array, bool], tuple[Array, Array, Array | None]]

_FIRST_RADIUS, _GROWTH, _DEEPEST_CUT = 4.0, 4.0, 0.1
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
        fall = -np.vecdot(pairs[:, 0], step)
        near = np.abs(fall) <= stopping.atol + stopping.rtol * values
        if walls is not None and near.any():
            near &= walls.are_settled(points, step)
        done = near | (values < stopping.floor)
        leaving = done | (radius < SUM_ROUNDING) | (iteration > stopping.max_iter)
        going = (~leaving).nonzero()[0]
        if len(going) < len(index) or not len(index):
            # Those that go on are written again when they leave.
            results = points + near[:, None] * step, values - near * fall / 2
            for column, new in zip(
                minima, (*results, done, multiplier, tangent), strict=True
            ):
                column[index] = new
            if not len(going):
                break
            state = index, points, values, pairs, radius, step, fall
            index, points, values, pairs, radius, step, fall = (
                each.take(going, axis=0) for each in state
            )
            hessians = None if hessians is None else hessians.take(going, axis=0)
            inverses.keep(going)
        length = row_norms(step)
        share = np.minimum(radius / length, 1)
        step *= share[:, None]
        trial = points + step
        new_values, gradients, fresh = evaluate(index, trial, every_time)
        rise, fall, slope = (
            new_values - values,
            share * fall,
            np.vecdot(gradients, step),
        )
        # Where values are lost in rounding, the slope still tells which way is down.
        good = rise <= np.where(slope < 0, stopping.atol, -SUFFICIENT_DECREASE * fall)
        radius = _GROWTH * share * length + _FIRST_RADIUS * (share == 1)
        if len(bad := (~good).nonzero()[0]):
            back = _retreat(
                rise[bad], fall[bad], slope[bad], walls, points[bad], step[bad]
            )
            radius[bad] = back * (share * length)[bad]
            trial[bad], new_values[bad] = points[bad], values[bad]
            gradients[bad] = pairs[bad, 0]
            if fresh is not None and hessians is not None:
                fresh[bad] = hessians[bad]
        if fresh is None:
            change = gradients - pairs[:, 0]
            # A step that met no curvature would leave the inverse without digits.
            change[np.vecdot(change, step) < HALF_PRECISION * (share * length) ** 2] = 0
            inverses.update(step, change)
        points, values, pairs[:, 0], hessians = trial, new_values, gradients, fresh
        if not every_time and iteration % stopping.period == 0:
            inverses = Inverses(evaluate(index, points, True)[2])
    return minima


def _retreat(
    rise: Array,
    fall: Array,
    slope: Array,
    walls: Walls | None,
    points: Array,
    steps: Array,
) -> Array:
    """Return the share of each refused step to try next.

    That is the foot of any wall that it crossed. Otherwise it is where the tangents at
    its ends meet or, after a steeper rise than a kink's, the least of a parabola.
    """
    kink = np.maximum((slope - rise) / (slope + fall), _DEEPEST_CUT**2)
    parabola = np.fmax(fall / (2 * (rise + fall)), _DEEPEST_CUT)
    back = np.minimum(np.where((slope < 4 * rise) & (kink < 1), kink, parabola), 0.5)
    if walls is None:
        return back
    room = walls.room(points, steps, _FOOT_OF_WALL)
    return np.where(room < 1, room, back)


def _solve(hessians: Array, pairs: Array) -> Array:
    return np.linalg.solve(padded(hessians), pairs.mT).mT


def _constrained_step(images: Array, pairs: Array) -> tuple[Array, Array, Array]:
    """Return Newton's step, the constraint's multiplier, and the minimum's tangent."""
    normals, influence = pairs[:, 1], images[:, 1]
    tangent = influence / (np.vecdot(normals, influence) + TINY)[:, None]
    multiplier = np.vecdot(pairs[:, 0], tangent)
    step = multiplier[:, None] * influence - images[:, 0]
    # Rounding must not move a constraint, since a wall may lie just beyond it.
    step -= np.vecdot(step, normals)[:, None] * tangent
    return step, multiplier, tangent
