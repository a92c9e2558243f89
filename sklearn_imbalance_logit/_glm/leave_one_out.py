"""What a logistic fit would say of each training row without it, in closed form."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.coordinates import RAW, Coordinates
from .._data.rows import Rows
from .._linalg.factor import MAX_MATRIX_WIDTH, Cholesky
from .._linalg.precision import EPS
from .._typing import Array
from .belief_propagation import Beliefs, GroupBeliefs, propagate
from .left_out_groups import TABLE_VALUES, Folds, GroupSteps, find_folds, group_steps
from .left_out_rows import RowSteps, row_steps
from .newton import Solution
from .objective import Objective, loss_hessian
from .quadratic import Quadratic
from .wide import Sparsity, on_used_columns

# A probability counts as at least EPS, as in scikit-learn's log loss. Otherwise one
# row with a value of 999999 would outweigh all the others.
LARGEST_SCORE = -np.log(EPS)
# Past this many mostly-zero columns, a factor costs more than the whole fit.
_SPARSE_FACTOR_WIDTH = 500
# A factor is no larger than dense data, but past this width it takes minutes.
_DENSE_FACTOR_WIDTH = 2 * MAX_MATRIX_WIDTH


Method = RowSteps | GroupSteps | Beliefs | GroupBeliefs


@dataclass(frozen=True)
class LeftOut:
    """What a logistic fit would say of each training row, had it not seen that row.

    If rows have groups, a row's whole group is left out. The ``method`` reads rows in
    ``coordinates``.
    """

    fit: Quadratic
    method: Method
    coordinates: Coordinates = RAW

    def scores(self, block: Block) -> tuple[Array, Array]:
        """Return each row's score and its variance, under the fit without the row."""
        leaving = self.fit.leaving(block)
        if self.coordinates is not RAW:
            block = block.with_columns(self.coordinates.apply(block.X))
        change, variances = self.method.leave(block, leaving)
        return leaving.scores + change, variances


def left_out(objective: Objective, solution: Solution, frequency: bool) -> LeftOut:
    """Prepare to leave out each row with its ``leaving`` weight, or else its group."""
    theta, origin = solution.theta, solution.point.theta
    curvature = solution.point.curvature
    if isinstance(curvature, Cholesky):
        folds = folds_of(objective, exact=True)
        fit = Quadratic(theta, origin, folds is not None)
        return LeftOut(fit, choose_method(objective, fit, curvature.whitener, folds))
    sparsity = Sparsity.of(objective, theta, frequency)
    used = on_used_columns(objective, sparsity)
    exact = (
        affords_factor(sparsity, used) and used.rows.n_columns <= _DENSE_FACTOR_WIDTH
    )
    folds = folds_of(used, exact=exact)
    fit, lower = Quadratic(theta, origin, folds is not None), used.made_by.from_raw
    smaller = Quadratic(lower(theta), lower(origin), fit.in_groups)
    whitener = factor_at(used, smaller.origin).whitener if exact else None
    return LeftOut(fit, choose_method(used, smaller, whitener, folds), used.made_by)


def affords_factor(sparsity: Sparsity, objective: Objective) -> bool:
    """Say whether the variances are to be exact, and not from belief propagation."""
    width = len(sparsity.used)
    if sparsity.mostly_zero:
        return min(sparsity.n_rows, width) ** 2 * width <= _SPARSE_FACTOR_WIDTH**3
    return min(objective.rows.n_rows, width) <= _DENSE_FACTOR_WIDTH


def factor_at(objective: Objective, theta: Array) -> Cholesky:
    """Cholesky the penalised Hessian, even of an objective that is matrix-free."""
    hessian = loss_hessian(objective.rows, objective.loss, theta)
    return Cholesky(
        hessian + objective.penalty.terms(theta, hessian)[2], objective.free
    )


def folds_of(objective: Objective, *, exact: bool) -> Folds | None:
    """Return the sets of rows that are left out together, if rows have groups."""
    width = objective.rows.n_columns + 1 if exact else 1
    return find_folds(objective.rows, TABLE_VALUES // width)


def choose_method(
    objective: Objective,
    fit: Quadratic,
    whitener: Array | None,
    folds: Folds | None,
    events: Rows | None = None,
) -> Method:
    """Prepare to leave out rows or ``folds``, exactly if there is a ``whitener``.

    ``events`` are the objective's events, if they are at hand to save a pass.
    """
    rows = objective.rows
    if whitener is None:
        return propagate(objective, fit, folds)
    if folds is None:
        return row_steps(rows, events or rows, fit, whitener)
    return group_steps(rows, fit, whitener, folds)


def log_loss(block: Block, scores: Array) -> float:
    """Return a block's summed, weighted log loss at some left-out scores."""
    signed = scores.copy()
    signed[block.events] *= -1
    np.minimum(signed, LARGEST_SCORE, out=signed)
    return float(block.weigh(np.log1p(np.exp(signed))).sum())


def left_out_loss(objective: Objective, solution: Solution, frequency: bool) -> float:
    """Return the summed, weighted leave-one-out log loss."""
    left = left_out(objective, solution, frequency)
    return objective.rows.reduce(partial(block_loss, left))


def block_loss(left: LeftOut, block: Block) -> float:
    """Return a block's part in the leave-one-out log loss."""
    return log_loss(block, left.scores(block)[0])
