"""Finite values for terms that diverge, which leave every other estimate exact."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from .._data.basis import Basis
from .._data.blocks import Block
from .._data.coordinates import Coordinates
from .._data.dataset import Dataset
from .._data.rows import Rows
from .._linalg.matrices import beside, product_slices, with_ones
from .._linalg.precision import HALF_PRECISION
from .._linalg.rank import null_components
from .._typing import Array, Matrix
from .leave_one_out import left_out_loss
from .losses import LogisticLoss
from .newton import Control, Solution, minimize
from .objective import Objective
from .penalties import Ridge, weak_prior
from .prior_centers import recenter
from .separation import Separation

# A level without events needs some 35,000 expected ones to go so far from the prior.
_FURTHEST_DEVIATIONS = 4


@dataclass(frozen=True)
class HeldFit:
    """``theta``, and the fit of the separated ``rows`` that set its diverging part.

    The objective reads those rows along ``span``. ``centered`` marks the slopes whose
    priors they have moved.
    """

    theta: Array
    rows: Rows
    span: Matrix
    prior: Ridge
    objective: Objective
    solution: Solution
    centered: Array

    def left_out_loss(self, data: Dataset) -> float:
        """Return the rows' leave-one-out log loss, with no help from such a prior."""
        rows = data.for_leaving_out(self.rows).mapped(self.span)
        objective, solution = replace(self.objective, rows=rows), self.solution
        if self.centered.any():
            assert isinstance(objective.penalty, Ridge)
            faint = np.where(self.centered, HALF_PRECISION, 1) * self.prior.precision
            objective = replace(
                objective, penalty=Ridge(faint, objective.penalty.mixing)
            )
            solution = replace(solution, point=objective.evaluate(solution.theta, True))
        return left_out_loss(objective, solution, data.frequency)


def separated_rows(rows: Rows, directions: Matrix) -> Rows:
    """Return the rows whose scores change along some recession directions."""
    if sparse.issparse(directions):
        return rows.subset(partial(_moved_exactly, directions))
    # Nothing can cancel along a column's own axis, and most directions are such.
    alone = np.count_nonzero(directions, axis=0) == 1
    others = directions[:, ~alone]
    used = np.flatnonzero(others[1:].any(axis=1))
    axes = directions[:, alone].any(axis=1)
    return rows.subset(partial(_moved, axes, used, others[np.append(0, used + 1)]))


def _moved_exactly(directions: Matrix, block: Block) -> Array:
    moves = abs(with_ones(block.X) @ directions).sum(axis=1) > 0
    return np.flatnonzero(moves * block.weights)


def _moved(axes: Array, used: Array, directions: Array, block: Block) -> Array:
    """Find the rows moved along ``axes``, or by directions in the ``used`` columns."""
    moves = axes[0] | (abs(block.X[:, axes[1:]]).sum(axis=1) > 0)
    if directions.size:
        rows = with_ones(block.X[:, used])
        for part in product_slices(len(block), directions.shape[1]):
            moves[part] |= null_components(rows[part], directions).any(axis=1)
    return np.flatnonzero(moves * block.weights)


def hold_diverging(basis: Basis, separation: Separation, control: Control) -> HeldFit:
    """Move the overlap's fit along the recession directions, under the weak prior.

    The prior is centred on slopes of zero, except for those that have another term to
    cancel: they strain it, or leave their rows' scores wild.
    """
    assert separation.fit is not None
    data, directions = basis.data, separation.recession_directions
    rows = separated_rows(data.rows, directions)
    n_rows = (data.counts - separation.overlap.counts).sum()
    rows = rows.at_hand(n_rows * rows.n_columns)
    theta = separation.fit.theta
    held = _hold(basis, rows, directions, theta, control, np.zeros(len(theta), bool))
    usual = np.log(data.totals[1] / data.totals[0])
    wild, theta = recenter(separation, rows, held.theta, usual)
    on_prior = _on_prior(data)
    moves = abs(on_prior(directions))
    strained = held.prior.precision * on_prior(theta) ** 2 > _FURTHEST_DEVIATIONS**2
    centered = moves @ wild + strained * moves.sum(axis=1) > 0
    if not centered.any():
        return held
    return _hold(basis, rows, directions, theta, control, centered)


def _on_prior(data: Dataset) -> Callable[[Matrix], Matrix]:
    """Return what maps parameters to the slopes on which the weak prior lies."""
    base = data.unmixed.for_prior.rows.coordinates
    return Coordinates(mixing=data.rows.coordinates.mixing_from(base)).unmixed


def _hold(
    basis: Basis,
    rows: Rows,
    directions: Matrix,
    origin: Array,
    control: Control,
    centered: Array,
) -> HeldFit:
    """Fit from ``origin``, at which the priors of any ``centered`` slopes lie.

    The prior may also use the aliased directions, so that it does not depend on which
    of some redundant columns gave way.
    """
    data, on_prior = basis.data, _on_prior(basis.data)
    # The new rows' own intercept is unused, and their last column is an offset.
    span = beside(np.zeros((len(origin), 1)), directions, basis.null)
    moves = on_prior(span)
    prior = weak_prior(data, abs(moves[1:]).sum(axis=1) > 0)
    moves = beside(moves, np.where(centered, 0, on_prior(origin))[:, None])
    along = beside(span[:, 1:], origin[:, None])
    objective = Objective(
        rows.mapped(along),
        LogisticLoss(),
        Ridge(prior.precision, moves),
        np.arange(1, span.shape[1]),
    )
    start = np.append(np.zeros(span.shape[1]), 1)
    solution = minimize(objective, objective.evaluate(start, True), control)
    theta = origin + directions @ solution.theta[1 : 1 + directions.shape[1]]
    return HeldFit(theta, rows, along, prior, objective, solution, centered)
