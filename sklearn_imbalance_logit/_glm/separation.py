"""Whether an unpenalised optimum exists and, if not, which rows and terms escape."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from .._data.basis import balanced_gram, find_basis
from .._data.blocks import Block
from .._data.columns import column_bounds
from .._data.dataset import Survey
from .._linalg.factor import MAX_MATRIX_WIDTH
from .._linalg.rank import null_vectors
from .._typing import Array, Matrix
from .cone import Cone, Geometry, axes
from .losses import LimitLoss, Loss
from .newton import Control, Solution, Status, minimize
from .objective import Objective
from .start import solve

# A fit that exists needs fewer; past this a linear programme is the quicker judge.
_TRIAL_ITERATIONS = 30
# A row of this margin has a loss of 1e-11.
_SATURATED = 25.0


@dataclass(frozen=True)
class Separation:
    """How far a linear score can tell the classes apart.

    Attributes
    ----------
    fit : the unpenalised fit of the rows that overlap. None if no row does or, under
        the limit, if the events' mean is outside the majority's hull.
    overlap : the rows that cannot be strictly separated.
    kept : the coordinates that those rows determine.
    escape : sparse, unless it is empty. Its columns span the directions that leave
        those rows unchanged.
    one_sided : for each coordinate, +1 or -1 if that column separates rows by itself
        as its coefficient runs that way, and otherwise 0.
    """

    fit: Solution | None
    overlap: Survey
    kept: Array
    escape: Matrix
    one_sided: Array

    @property
    def exists(self) -> bool:
        return self.fit is not None and self.escape.shape[1] == 0


def geometry_of(data: Survey, loss: Loss) -> Geometry:
    """Measure columns by their spread or, where that is unknown, their range."""
    span = np.where(data.columns.range > 0, data.columns.range, 1)
    return Geometry(loss, np.where(np.isfinite(data.spread), data.spread, span))


def find_separation(
    data: Survey, loss: Loss, free: Array, control: Control, suspects: Matrix = None
) -> Separation:
    """Set aside the rows that can be strictly separated, and fit the others.

    Single columns are tried first, then the fit itself, which mostly proves that it
    exists or that everything is separated. A linear programme judges the rest.
    Directions in the span of ``suspects`` are tried ahead of the fit.
    """
    size = data.rows.n_columns + 1
    one_sided, direction = _separating_columns(data, loss, free)
    overlap, kept, fit = data, free, None
    # Each direction lowers the rank of the rows that are left.
    for _ in range(len(free) + 1):
        if direction is not None:
            geometry = geometry_of(data, loss)
            if geometry.separates_mean(direction):
                break
            overlap = overlap.restricted(partial(geometry.overlaps, direction))
            # An intercept can separate one class from nothing.
            if not (all if 0 in free[:1] else any)(overlap.counts):
                break
            kept = find_basis(overlap, kept[one_sided[kept] == 0])[0]
        if suspects is not None and suspects.shape[1]:
            cone = Cone(overlap.rows, geometry_of(data, loss), suspects)
            if (direction := cone.separating_direction()) is not None:
                continue
        objective = Objective(overlap.rows, loss, np.zeros(size), kept)
        fit, direction = _fit_or_direction(data, overlap, objective, control)
        if direction is None:
            if not (rest := _unsaturated(overlap, objective, fit)):
                break
            overlap, kept = rest
    if fit is None:
        escape = axes(size, free).tocsr()
    elif overlap is data:
        escape = np.empty((size, 0))
    else:
        escape = sparse.csr_array(_escape(overlap, free, kept, one_sided))
    return Separation(fit, overlap, kept, escape, one_sided)


def _fit_or_direction(
    data: Survey, overlap: Survey, objective: Objective, control: Control
) -> tuple[Solution | None, Array | None]:
    """Return a fit, or a direction that separates some rows, or neither if all."""
    patience = _TRIAL_ITERATIONS * (3 if objective.costly else 1)
    trial = replace(control, max_iter=min(control.max_iter, patience))
    fit = solve(overlap, objective, trial, may_diverge=True)
    if fit.status is Status.CONVERGED:
        return fit, None
    if fit.status is Status.SEPARATED or objective.wide:
        return None, None
    span = axes(len(objective.penalty), objective.free)
    cone = Cone(overlap.rows, geometry_of(data, objective.loss), span)
    direction = cone.separating_direction()
    if direction is not None:
        return None, direction
    if fit.n_iter == control.max_iter:
        return fit, None
    rest = replace(control, max_iter=control.max_iter - fit.n_iter)
    final = minimize(objective, fit.point, rest)
    return replace(final, n_iter=fit.n_iter + final.n_iter), None


def _unsaturated(
    overlap: Survey, objective: Objective, fit: Solution | None
) -> tuple[Survey, Array] | None:
    """Return the rows not fitted to within rounding, if they lose a coordinate.

    One wild value can block a separating direction so faintly that the optimum, though
    finite, lies past anything that the data can resolve.
    """
    if fit is None or isinstance(objective.loss, LimitLoss) or objective.wide:
        return None
    if fit.point.lightest > np.exp(-_SATURATED):
        return None
    rest = overlap.restricted(partial(_is_unsaturated, fit.theta))
    if not rest.counts.all():
        return None
    kept = find_basis(rest, objective.free)[0]
    return (rest, kept) if len(kept) < len(objective.free) else None


def _is_unsaturated(theta: Array, block: Block) -> Array:
    return block.scores(theta) * np.where(block.is_event, 1, -1) < _SATURATED


def _separating_columns(
    data: Survey, loss: Loss, free: Array
) -> tuple[Array, Array | None]:
    """Find the columns with the events to one side, and a direction that uses them."""
    one_sided = np.zeros(data.rows.n_columns + 1, dtype=int)
    slopes = free[free > 0] - 1
    mean = data.event_mean
    low, high = column_bounds(data.pilot.X[data.pilot.present(False)])
    slack = 1e-9 * (high - low)
    if ((low + slack < mean) & (mean < high - slack))[slopes].all():
        return one_sided, None
    (low, event_low), (high, event_high) = data.columns.low, data.columns.high
    if isinstance(loss, LimitLoss):
        event_low = event_high = np.clip(mean, event_low, event_high)
    if 0 in free[:1]:
        above, below = event_low >= high, event_high <= low
        threshold = np.where(above, event_low + high, event_high + low) / 2
    else:
        above, below = (event_low >= 0) & (high <= 0), (event_high <= 0) & (low >= 0)
        threshold = np.zeros(len(mean))
    one_sided[slopes + 1] = (above.astype(int) - below)[slopes]
    if not one_sided.any():
        return one_sided, None
    direction = one_sided[1:] / geometry_of(data, loss).unit
    return one_sided, np.concatenate([[-direction @ threshold], direction])


def _escape(overlap: Survey, free: Array, kept: Array, one_sided: Array) -> Matrix:
    """Return a basis of the directions that change no overlapping row's score."""
    columns = np.flatnonzero(one_sided)
    vectors = sparse.csc_array((len(one_sided), 0))
    if len(columns):
        # Each of these columns has one value on all the overlapping rows.
        rows = overlap.rows.gather(lambda block: block.present(False)[:1])
        value = rows.moments(1.0 * (np.arange(len(rows)) == 0))[columns]
        slopes = axes(len(one_sided), columns)[1:]
        vectors = sparse.vstack([sparse.csc_array(-value[None]), slopes])
        vectors = vectors @ sparse.diags_array(one_sided[columns] * 1.0)
    others = np.setdiff1d(free, np.concatenate([kept, columns]))
    if len(others) and overlap.rows.n_columns > MAX_MATRIX_WIDTH:
        # Columns seen only on separated rows; their constant is taken to be zero.
        vectors = sparse.hstack([vectors, axes(len(one_sided), others)])
    elif len(others):
        gram = balanced_gram(overlap.rows, overlap.spread)
        combined = null_vectors(gram, kept, others)
        vectors = sparse.hstack([vectors, sparse.csc_array(combined)])
    return vectors
