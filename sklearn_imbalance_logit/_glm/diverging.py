"""Finite values for terms that diverge, which leave every other estimate exact."""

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
from .._linalg.rank import null_components
from .._typing import Array, Matrix
from .leave_one_out import left_out_loss
from .losses import LogisticLoss
from .newton import Control, Solution, minimize
from .objective import Objective
from .penalties import Ridge, weak_prior
from .separation import Separation

# The prior is normal only so far out. A level without events needs some 35,000 expected
# ones to get there, or another term to cancel.
_NORMAL_DEVIATIONS = 4
# Each reweighting about squares the distance that a slope can go.
_MOST_REWEIGHTINGS = 8


@dataclass(frozen=True)
class HeldFit:
    """``theta``, and the fit of the separated ``rows`` that set its diverging part.

    The objective reads those rows along ``span``.
    """

    theta: Array
    rows: Rows
    span: Matrix
    prior: Ridge
    objective: Objective
    solution: Solution

    def left_out_loss(self, data: Dataset) -> float:
        """Return the rows' leave-one-out log loss."""
        rows = data.for_leaving_out(self.rows).mapped(self.span)
        objective = replace(self.objective, rows=rows)
        return left_out_loss(objective, self.solution, data.frequency)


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

    Its tails are heavy, as in Gelman and others (2008), and are met by reweighting.
    The prior may also use the aliased directions, so that it does not depend on which
    of some redundant columns gave way.
    """
    assert separation.fit is not None
    data, directions = basis.data, separation.recession_directions
    origin, rows = separation.fit.theta, separated_rows(data.rows, directions)
    rows = rows.at_hand(
        (data.counts - separation.overlap.counts).sum() * rows.n_columns
    )
    base = data.unmixed.for_weak_prior.rows.coordinates
    on_prior = Coordinates(mixing=data.rows.coordinates.mixing_from(base)).unmixed
    # The new rows' own intercept is unused, and their last column is an offset.
    span = beside(np.zeros((len(origin), 1)), directions, basis.null)
    moves = on_prior(span)
    prior = weak_prior(data, abs(moves[1:]).sum(axis=1) > 0)
    moves = beside(moves, on_prior(origin)[:, None])
    along = beside(span[:, 1:], origin[:, None])
    mapped, free = rows.mapped(along), np.arange(1, span.shape[1])
    start, shares = np.append(np.zeros(span.shape[1]), 1), np.ones(len(origin))
    for _ in range(_MOST_REWEIGHTINGS):
        penalty = Ridge(shares * prior.precision, moves)
        objective = Objective(mapped, LogisticLoss(), penalty, free)
        solution = minimize(objective, objective.evaluate(start, True), control)
        start, earlier = solution.theta, shares
        strain = prior.precision * (moves @ start) ** 2 / _NORMAL_DEVIATIONS**2
        if np.allclose(shares := 1 / np.maximum(strain, 1), earlier, 1e-3, 0):
            break
    theta = origin + directions @ solution.theta[1 : 1 + directions.shape[1]]
    return HeldFit(theta, rows, along, prior, objective, solution)
