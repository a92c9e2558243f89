"""The two refits of every row in a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from ..._data.blocks import Block
from ..._data.columns import column_bounds
from ..._data.rows import LocalRows
from ..._glm.losses import LogisticLoss
from ..._glm.newton import Control, Status, minimize
from ..._glm.objective import Objective
from ..._glm.penalties import Ridge
from ..._glm.refits.added_rows import AddedRows, Goal
from ..._glm.refits.base_fit import BaseFit
from ..._linalg.matrices import dense, row_dots, shifted, shrunk, with_ones
from ..._linalg.precision import HALF_PRECISION
from ..._typing import Array, Matrix
from ..._validation.limits import LARGEST_QUERY
from .model import Model

# Past this whitened length a refit is within about its inverse of its limit, while
# the training rows would start to be lost in rounding.
_LONGEST_ROW = 16 / HALF_PRECISION
# A training row that is itself very long pushes that limit out to this multiple.
_LARGEST_RATIO = 1 / (8 * HALF_PRECISION)
# A Newton solve of its own is given this share of ``tol``: it costs one more step.
_NEWTON_SHARE = 1e-3


class Request(NamedTuple):
    """How rows are added, and the error allowed.

    ``tol`` is for the rule's log-odds or, with ``for_margins``, for each refit's own.
    """

    weight: float
    penalty_share: float
    tol: float
    max_iter: int
    for_margins: bool = False

    @property
    def control(self) -> Control:
        tol = _NEWTON_SHARE * min(self.tol, _NEWTON_SHARE)
        return Control(tol, self.max_iter, np.sqrt(self.weight))


@dataclass(frozen=True)
class Refits:
    """Row 0 is the refit with the row as majority, and row 1 as an event.

    ``margin`` is its log-odds of that label, and ``penalty`` the share of its penalty
    that counts against it. ``failures`` counts the refits that did not converge.
    """

    margin: Array
    penalty: Array
    failures: int

    def scores(self) -> Array:
        """Return each refit's log-odds of an event, a column for each label."""
        return self.margin.T * [-1, 1]

    def log_odds(self) -> Array:
        """Return the rule's log-odds of an event."""
        majority, event = log_expit(self.margin) - self.penalty
        return event - majority

    def log_normalizers(self) -> Array:
        """Return the logarithm of what the rule divides by."""
        return np.logaddexp(*(log_expit(self.margin) - self.penalty))


@np.errstate(all="ignore")
def refit_rows(
    model: Model, X: Matrix, request: Request, stopped: Callable[[], bool]
) -> Refits:
    """Refit twice for each row."""
    X = shrunk(shifted(X, None), LARGEST_QUERY)[0]
    rows = with_ones(dense(model.coordinates.apply(X)))
    if model.cone is None:
        return refit_overlapping(model.base, rows, request, stopped)
    margin, failures = np.empty((2, len(rows))), 0
    moving = model.cone.moves(rows)
    margin[:, moving], failures = _refit_separated(
        model, rows[moving], request, stopped
    )
    rest = refit_overlapping(model.base, rows[~moving], request, stopped)
    margin[:, ~moving] = rest.margin
    return Refits(margin, np.zeros(margin.shape), failures + rest.failures)


def refit_overlapping(
    base: BaseFit, rows: Array, request: Request, stopped: Callable[[], bool]
) -> Refits:
    """Refit twice for rows in the fit's own columns, each of which has an optimum."""
    rows, white = _shortened(base, rows)
    scores, signs = rows @ base.theta, np.repeat([-1, 1], len(rows))
    z, start = np.concatenate([-white, white]), np.concatenate([-scores, scores])
    batch = AddedRows(base, z, start, request.weight, _goal(start, request))
    batch.solve(request.max_iter, stopped)
    thetas, failures = base.moved(batch.steps), 0
    stalled = batch.pending
    blocks = LocalRows.of(base.rows).blocks if len(stalled) else []
    for i in stalled:
        if stopped():
            break
        row = rows[i % len(rows)]
        enlarged = [*blocks, _added(row, signs[i] > 0, request.weight)]
        thetas[i], done = refit_alone(
            enlarged, [thetas[i], base.theta], base.penalty, base.free, request.control
        )
        batch.margins[i] = signs[i] * row @ thetas[i]
        failures += not done
    penalty = (
        row_dots(base.penalty.gradient(thetas), thetas) * request.penalty_share / 2
    )
    return Refits(batch.margins.reshape(2, -1), penalty.reshape(2, -1), failures)


def _goal(start: Array, request: Request) -> Goal:
    """Share the error between each row's two refits."""
    if request.for_margins:
        return Goal(np.full(len(start), request.tol), 0.0, True)
    # The label that the base fit doubts needs more of it. The shares sum to 0.9.
    return Goal(request.tol * (0.1 + 0.7 * expit(-start)), request.penalty_share, False)


def _shortened(base: BaseFit, rows: Array) -> tuple[Array, Array]:
    """Return the rows and their whitened forms, with any huge ones scaled down."""
    white = base.whitener.whiten(rows)
    if not np.abs(white).max(initial=0) > _LONGEST_ROW:
        return rows, white
    extremes = np.append(1, np.abs(column_bounds(base.rows.X)).max(axis=0))
    training = np.abs(base.whitener.whiten(np.nan_to_num(extremes, posinf=0))).max()
    longest = max(_LONGEST_ROW, _LARGEST_RATIO * training)
    shrink = np.minimum(longest / np.abs(white).max(axis=1, keepdims=True), 1)
    rows = rows * shrink
    rows[:, 0] = 1
    return rows, base.whitener.whiten(rows)


def _added(row: Array, is_event: bool, weight: float) -> Block:
    return Block(row[None, 1:], np.array([is_event]), np.array([weight]))


def _refit_separated(
    model: Model, rows: Array, request: Request, stopped: Callable[[], bool]
) -> tuple[Array, int]:
    """Return the margins of rows that move along a recession direction.

    Each is fitted perfectly, unless it brings separated rows back into the fit.
    """
    base, cone = model.base, model.cone
    assert cone is not None
    margin, failures = np.full((2, len(rows)), np.inf), 0
    for label, sign in enumerate((-1, 1)):
        for index, face in cone.faces(sign * rows):
            blocks = LocalRows.of(base.rows).blocks + LocalRows.of(face).blocks
            for i in index:
                if stopped():
                    break
                enlarged = [*blocks, _added(rows[i], sign > 0, request.weight)]
                theta, done = refit_alone(
                    enlarged, [cone.start], base.penalty, cone.free, request.control
                )
                margin[label, i] = sign * rows[i] @ theta
                failures += not done
    return margin, failures


def refit_alone(
    blocks: list[Block],
    starts: list[Array],
    penalty: Ridge,
    free: Array,
    control: Control,
) -> tuple[Array, bool]:
    """Make an ordinary fit from the best start, and say whether it converged.

    This is for a refit that is no small change to the base fit.
    """
    objective = Objective(LocalRows(blocks), LogisticLoss(), penalty, free)
    best = min(starts, key=lambda theta: objective.evaluate(theta, False).value)
    # A start that saturates the rows has no curvature to steer by. Zero always has.
    null = starts[-1].copy()
    null[free] = 0
    for theta in (best, null):
        solution = minimize(objective, objective.evaluate(theta, True), control)
        if solution.status is Status.CONVERGED:
            break
    return solution.theta, solution.status is Status.CONVERGED
