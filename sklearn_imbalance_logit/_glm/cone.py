"""Linear programmes over the directions that put no row on the wrong side."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from .._data.blocks import Block
from .._data.columns import row_lengths
from .._data.rows import Rows
from .._linalg.matrices import scale_rows, with_ones
from .._typing import Array, Matrix
from .losses import LimitLoss, Loss

# Margins are measured on rows of length 1, along directions with entries up to 1.
_WRONG_SIDE = 1e-9
_STRICT = 1e-8
_MAX_ROUNDS = 200


@dataclass(frozen=True)
class Geometry:
    """Reads rows as constraints: an event must score >= 0 and any other row <= 0.

    Under the limit the events' mean stands in for them all.
    """

    loss: Loss
    unit: Array

    def factors(self, block: Block) -> Array:
        """Return what turns a row's score into its margin; 0 if it does not count."""
        factor = -1 / row_lengths(block.X, self.unit)
        factor[block.events] *= 0 if isinstance(self.loss, LimitLoss) else -1
        factor[block.absent] = 0
        return factor

    def margins(self, direction: Array, block: Block) -> Array:
        return block.scores(direction) * self.factors(block)

    def overlaps(self, direction: Array, block: Block) -> Array:
        """Say which rows ``direction`` does not strictly separate."""
        return self.margins(direction, block) <= _STRICT

    def mean_constraint(self) -> Array:
        """Return the constraint of the events' mean, which is void unless it counts."""
        if not isinstance(self.loss, LimitLoss):
            return np.zeros(len(self.unit) + 1)
        row = self.loss.event_sum / self.loss.event_sum[0]
        return row / row_lengths(row[None, 1:], self.unit)

    def separates_mean(self, direction: Array) -> bool:
        return bool(self.mean_constraint() @ direction > _STRICT)


def axes(size: int, coordinates: Array) -> Matrix:
    """Return a sparse unit column for each of some coordinates."""
    return sparse.eye_array(size, format="csc")[:, coordinates]


class Cone:
    """The separating directions of some rows, found by adding violated rows in turn.

    Only those few rows are ever gathered, and they are kept for the next question.
    The search is among the combinations of ``span``'s sparse columns.
    """

    def __init__(self, rows: Rows, geometry: Geometry, span: Matrix) -> None:
        self.rows = rows
        self.geometry = geometry
        self.scale = np.concatenate([[1], 1 / geometry.unit])
        size = abs(sparse.diags_array(1 / self.scale) @ span).max(axis=0)
        self.span = span @ sparse.diags_array(1 / size.toarray().ravel())
        self.constraints = sparse.csr_array(geometry.mean_constraint()[None])

    def separating_direction(self) -> Array | None:
        """Return a direction that strictly separates some row, if there is one."""
        total = self.rows.reduce(partial(_total_constraint, self.geometry))
        return self._furthest(total + self.geometry.mean_constraint(), 10 * _STRICT)

    def direction_moving(self, coordinate: int, sign: int) -> Array | None:
        """Return a separating direction that moves a coordinate one way, if any."""
        aim = np.zeros(len(self.scale))
        aim[coordinate] = sign / self.scale[coordinate]
        return self._furthest(aim, 1e-6)

    def _furthest(self, aim: Array, least: float) -> Array | None:
        batch = max(50, self.span.shape[1])
        for _ in range(_MAX_ROUNDS):
            answer = linprog(
                -(aim @ self.span),
                A_ub=-(self.constraints @ self.span),
                b_ub=np.zeros(self.constraints.shape[0]),
                bounds=(-1, 1),
                options={"primal_feasibility_tolerance": 1e-10},
            )
            if answer.status != 0 or -answer.fun < least:
                return None
            direction = self.span @ answer.x
            find = partial(_violations, self.geometry, direction, batch)
            margins, violated = self.rows.reduce(find, partial(_worst_of_both, batch))
            if not len(margins):
                return direction
            self.constraints = sparse.vstack([self.constraints, violated], format="csr")
        return None


def _total_constraint(geometry: Geometry, block: Block) -> Array:
    return block.moments(geometry.factors(block))


def _worst(margins: Array, count: int) -> Array:
    """Return the positions of the most negative margins, without repeats."""
    wrong = np.flatnonzero(margins < -_WRONG_SIDE)
    return wrong[np.unique(margins[wrong], return_index=True)[1][:count]]


def _violations(
    geometry: Geometry, direction: Array, count: int, block: Block
) -> tuple[Array, Matrix]:
    factor = geometry.factors(block)
    margins = block.scores(direction) * factor
    worst = _worst(margins, count)
    rows = sparse.csr_array(scale_rows(with_ones(block.X[worst]), factor[worst]))
    return margins[worst], rows


def _worst_of_both(
    count: int, left: tuple[Array, Matrix], right: tuple[Array, Matrix]
) -> tuple[Array, Matrix]:
    margins = np.concatenate([left[0], right[0]])
    worst = _worst(margins, count)
    return margins[worst], sparse.vstack([left[1], right[1]], format="csr")[worst]
