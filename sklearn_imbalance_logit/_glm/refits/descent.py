"""Minimise many convex functions at once, by Newton and BFGS steps in a trust region.

The coordinates should be whitened, since the identity is the first guess at each
Hessian. Each function stops by itself, so no result depends on the rest of the batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._linalg.matrices import row_dots
from ..._linalg.precision import HALF_PRECISION, SUM_ROUNDING, TINY
from ..._typing import Array
from ..line_search import SUFFICIENT_DECREASE

# From the functions' positions in the batch, a point for each, and whether Hessians
# are wanted: their values, gradients and Hessians.
Evaluate = Callable[[Array, Array, bool], tuple[Array, Array, Array | None]]

_FIRST_RADIUS = 4.0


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


class _Inverses:
    """Inverse Hessians: ``base``, or the identity, plus ``left.T @ right``."""

    def __init__(self, hessians: Array | None) -> None:
        self.base: Array | None = None
        self.left: Array | None = None
        self.right: Array | None = None
        if hessians is not None:
            size = 1 + np.einsum("kii->k", hessians)
            ridge = SUM_ROUNDING * size[:, None, None] * np.eye(hessians.shape[1])
            self.base = np.linalg.inv(hessians + ridge)

    def times(self, vectors: Array) -> Array:
        """Multiply each function's rows of ``vectors``."""
        images = vectors if self.base is None else vectors @ self.base
        if self.left is None or self.right is None:
            return images
        return images + (vectors @ self.left.transpose(0, 2, 1)) @ self.right

    def keep(self, index: Array) -> None:
        self.base, self.left, self.right = (
            None if part is None else part[index]
            for part in (self.base, self.left, self.right)
        )

    def update(self, step: Array, change: Array) -> None:
        """Apply the BFGS update wherever the gradient's change shows curvature."""
        bend = row_dots(step, change)
        rate = np.where(bend > TINY, 1 / bend, 0)[:, None]
        image = self.times(change[:, None])[:, 0]
        gain = 1 + rate * row_dots(change, image)[:, None]
        other = rate * (gain * step / 2 - image)
        left = np.stack([step, other], axis=1)
        right = left[:, ::-1]
        if self.left is not None and self.right is not None:
            left = np.concatenate([self.left, left], axis=1)
            right = np.concatenate([self.right, right], axis=1)
        self.left, self.right = left, right


# A trial step may overflow, and is then refused.
@np.errstate(all="ignore")
def descend(
    evaluate: Evaluate, starts: Array, stopping: Stopping, normals: Array | None = None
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
    index = np.flatnonzero(values < stopping.ceiling)
    # Each function's gradient stands above its normal.
    pairs = np.stack([gradients[index], normals[index]], axis=1)
    points, values = starts[index], values[index]
    hessians = None if hessians is None else hessians[index]
    inverses, radius = _Inverses(hessians), np.full(len(index), _FIRST_RADIUS)
    for iteration in range(1, stopping.max_iter + 2):
        step, multiplier, tangent = _constrained_step(inverses, pairs)
        fall = -row_dots(pairs[:, 0], step)
        near = np.abs(fall) <= stopping.atol + stopping.rtol * values
        done = near | (values < stopping.floor)
        leaving = done | (radius < HALF_PRECISION) | (iteration > stopping.max_iter)
        if leaving.any():
            results = points + near[:, None] * step, values - near * fall / 2
            for column, new in zip(
                minima, (*results, done, multiplier, tangent), strict=True
            ):
                column[index[leaving]] = new[leaving]
            going = np.flatnonzero(~leaving)
            state = index, points, values, pairs, radius, step, fall
            index, points, values, pairs, radius, step, fall = (a[going] for a in state)
            hessians = hessians[going] if every_time and hessians is not None else None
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
            inverses = _Inverses(hessians)
        else:
            inverses.update(step, np.where(good[:, None], gradients - pairs[:, 0], 0))
        points[good] += step[good]
        values[good], pairs[good, 0] = trial[good], gradients[good]
        if not every_time and iteration % stopping.period == 0:
            inverses = _Inverses(evaluate(index, points, True)[2])
        # After a failure, the least of the parabola through what is known.
        back = np.fmax(share * fall / (2 * (rise + share * fall)), 0.1)
        radius = share * length * np.where(good, 4, np.minimum(back, 0.5))
        radius[good & (share == 1)] += _FIRST_RADIUS
    return minima


def _constrained_step(inverses: _Inverses, pairs: Array) -> tuple[Array, Array, Array]:
    """Return Newton's step, the constraint's multiplier, and the minimum's tangent."""
    images = inverses.times(pairs)
    tangent = images[:, 1] / (row_dots(pairs[:, 1], images[:, 1]) + TINY)[:, None]
    multiplier = row_dots(pairs[:, 0], tangent)
    return multiplier[:, None] * images[:, 1] - images[:, 0], multiplier, tangent
