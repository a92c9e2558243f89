"""The cone of directions that put no row on the wrong side."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from .._data.blocks import Block
from .._data.columns import row_lengths
from .._data.rows import Rows
from .._linalg.matrices import dense, scale_rows, stack, with_ones
from .._linalg.precision import HALF_PRECISION, THIRD_PRECISION
from .._typing import Array, Matrix
from .losses import Loss

# Margins are measured on rows of length 1, along directions with entries up to 1.
_STRICT = HALF_PRECISION
_WRONG_SIDE = _STRICT / 16
_MAX_ROUNDS = 200


class UndecidedError(ArithmeticError):
    """The search for a direction failed, so it says nothing either way."""


@dataclass(frozen=True)
class Constraints:
    """Reads rows as constraints: an event must score >= 0 and any other row <= 0.

    If the loss pools the events, their mean stands in for them all. ``unit`` is the
    size of each column.
    """

    loss: Loss
    unit: Array

    def factors(self, block: Block) -> Array:
        """Return what turns a row's score into its margin; 0 if it does not count."""
        factor = -1 / row_lengths(block.X, self.unit)
        factor[block.events] *= -self.loss.event_sign
        factor[block.absent] = 0
        return factor

    def margins(self, direction: Array, block: Block) -> Array:
        return block.scores(direction) * self.factors(block)

    def overlaps(self, direction: Array, block: Block) -> Array:
        """Say which rows ``direction`` does not strictly separate."""
        # A wild value in a column that it does not use must not dwarf a row's margin.
        used = replace(self, unit=np.where(direction[1:] == 0, np.inf, self.unit))
        return used.margins(direction, block) <= _STRICT

    @property
    def pooled(self) -> Array:
        """The constraint of the pooled events, which is zero if there is none."""
        row = self.loss.pooled_events()
        if row is None:
            return np.zeros(len(self.unit) + 1)
        return row / row_lengths(row[None, 1:], self.unit)

    def separates_pooled(self, direction: Array) -> bool:
        return bool(self.pooled @ direction > _STRICT)

    def normalized(self, direction: Array) -> Array:
        """Scale a direction so that its largest entry, in the columns' units, is 1."""
        size = max(abs(direction[0]), np.abs(direction[1:] * self.unit).max())
        return direction / (size or 1.0)

    def is_separating(self, rows: Rows, direction: Array) -> bool:
        """Say whether a direction separates some row, and wrongs none."""

        def extremes(block: Block) -> Array:
            margins = self.margins(direction, block)
            return np.array([-margins.min(initial=0), margins.max(initial=0)])

        pooled = self.pooled @ direction
        worst, best = np.maximum(rows.reduce(extremes, np.maximum), [-pooled, pooled])
        return bool(worst <= _WRONG_SIDE and best > 8 * _STRICT)


def axes(size: int, coordinates: Array) -> Matrix:
    """Return a sparse unit column for each of some coordinates."""
    count = len(coordinates)
    parts = np.ones(count), coordinates, np.arange(count + 1)
    return sparse.csc_array(parts, shape=(size, count))


def separating_direction(
    rows: Rows, constraints: Constraints, span: Matrix
) -> Array | None:
    """Return a combination of ``span``'s columns that separates a row, if there is one.

    The sum of all the constraints is projected on their cone, by non-negative least
    squares. Violated rows join in turn, so only those few are ever gathered.
    """
    span = dense(span)
    span = span / np.abs(np.append(1, constraints.unit)[:, None] * span).max(axis=0)
    total = rows.reduce(lambda block: block.moments(constraints.factors(block)))
    aim, batch = (total + constraints.pooled) @ span, max(200, 2 * span.shape[1])
    active, direction = constraints.pooled[None] @ span, np.empty(0)
    for _ in range(_MAX_ROUNDS):
        inside = projected(aim, active)
        if np.linalg.norm(inside) < _STRICT:
            return None
        inside /= np.abs(inside).max()
        if (active @ inside).min() < -_WRONG_SIDE / 8:
            # So little was left of the aim that it was partly rounding, or wholly.
            inside = projected(inside, active)
        if aim @ inside < 8 * _STRICT or np.abs(inside).max() < 0.5:
            return None
        if np.array_equal(span @ inside, direction):
            break
        direction = span @ inside
        find = partial(_violations, constraints, direction, batch)
        ranks, violated = rows.reduce(find, partial(_worst_of_both, batch))
        if not len(ranks):
            return direction
        active = np.vstack([active, violated @ span])
    raise UndecidedError


def projected(vector: Array, rows: Array) -> Array:
    """Return the nearest vector that has no negative product with any of the rows."""
    # A faint cost on the shares keeps rows that cancel from passing off their rounding,
    # times 1e16, as a further row.
    lifted = np.column_stack([rows, np.full(len(rows), _WRONG_SIDE)])
    try:
        nearest = vector + nearest_combination(lifted, np.append(-vector, 0)) @ rows
    except RuntimeError as error:
        raise UndecidedError from error
    if not (rows @ nearest).min() >= -THIRD_PRECISION * np.linalg.norm(vector):
        raise UndecidedError
    return nearest


def nearest_combination(rays: Array, target: Array) -> Array:
    """Return the non-negative shares of some rays that come nearest to a target."""
    return nnls(rays.T, target, maxiter=30 * sum(rays.shape))[0]


def _worst(ranks: Array, count: int) -> Array:
    """Return the positions of the lowest ranks, without repeats."""
    return np.unique(ranks, return_index=True)[1][:count]


def _violations(
    constraints: Constraints, direction: Array, count: int, block: Block
) -> tuple[Array, Matrix]:
    """Return the worst rows on the wrong side, and the ranks that chose them."""
    factor = constraints.factors(block)
    wrong = np.flatnonzero(block.scores(direction) * factor < -_WRONG_SIDE)
    # At a vertex, many different rows of factors tie. A nudge leaves only copies tied.
    nudge = np.sin(np.arange(len(direction))) / np.append(1, constraints.unit)
    ranks = (block.scores(direction + THIRD_PRECISION * nudge) * factor)[wrong]
    worst = _worst(ranks, count)
    rows = scale_rows(with_ones(block.X[wrong[worst]]), factor[wrong[worst]])
    return ranks[worst], rows


def _worst_of_both(
    count: int, left: tuple[Array, Matrix], right: tuple[Array, Matrix]
) -> tuple[Array, Matrix]:
    ranks = np.concatenate([left[0], right[0]])
    worst = _worst(ranks, count)
    return ranks[worst], stack([left[1], right[1]])[worst]
