"""Whether an unpenalised optimum exists and, if not, which rows and terms run off."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from .._data.basis import balanced_gram, resolved_columns
from .._data.blocks import Block
from .._data.columns import column_bounds
from .._data.dataset import Dataset
from .._linalg.factor import MAX_MATRIX_WIDTH
from .._linalg.matrices import dense, with_ones
from .._linalg.precision import HALF_PRECISION
from .._linalg.rank import (
    UNRESOLVED,
    independent,
    null_components,
    null_vectors,
    without,
)
from .._typing import Array, Matrix
from .cone import Constraints, UndecidedError, axes, separating_direction
from .losses import Loss
from .newton import Control, Solution, Status, minimize
from .objective import Objective
from .penalties import ridge
from .start import solve

# A fit that exists needs fewer; past this a search of the cone is the quicker judge.
_TRIAL_ITERATIONS = 30
# A row with this margin adds less to a Hessian than that matrix can resolve.
_SATURATED = -np.log(UNRESOLVED)


@dataclass(frozen=True)
class Separation:
    """How far a linear score can tell the classes apart. Each claim has a proof.

    Attributes
    ----------
    fit : the unpenalised fit of the rows that overlap. None if no row does or, under
        the limit, if the events' mean is outside the majority's hull. If nothing could
        be proved of some rows they count as overlapping, and its status says so.
    overlap : the rows that cannot be strictly separated.
    kept : the coordinates that those rows determine.
    recession_directions : its columns span the directions that leave those rows
        unchanged. It is sparse for data too wide for a matrix.
    pivots : the coordinate that each direction moves by 1, and the others do not.
    one_sided : the coordinates whose columns separate some rows by themselves.
    """

    fit: Solution | None
    overlap: Dataset
    kept: Array
    recession_directions: Matrix
    pivots: Array
    one_sided: Array

    @property
    def exists(self) -> bool:
        return self.fit is not None and self.recession_directions.shape[1] == 0


def find_separation(
    data: Dataset, loss: Loss, free: Array, control: Control, start: Array | None = None
) -> Separation:
    """Set aside the rows that can be strictly separated, and fit the others.

    Single columns and reference levels are tried first, then the fit itself, which
    mostly proves that it exists or shows the way in which it runs off. A search
    of the whole cone judges the rest.
    """
    one_sided, direction = separating_columns(data, loss, free)
    overlap, kept, constant, fit, gram = data, free, one_sided != 0, None, None
    # Each direction lowers the rank of the rows that are left.
    for _ in range(len(free) + 1):
        if direction is not None:
            constraints = _constraints(data, loss)
            if constraints.separates_pooled(direction):
                break
            overlap = overlap.restricted(partial(constraints.overlaps, direction))
            # An intercept can separate one class from nothing.
            if not (all if 0 in free[:1] else any)(overlap.counts):
                break
            kept, gram = resolved_columns(overlap, kept[~constant[kept]])
            # Without those rows, more columns may have the events to one side.
            sides, direction = separating_columns(overlap, loss, kept, data)
            if direction is not None:
                constant |= sides != 0
                continue
        direction = _direction_without_events(data, overlap, loss, kept)
        if direction is not None:
            continue
        objective = Objective(overlap.rows, loss, ridge(data, 0), kept)
        found, direction = _fit_or_direction(data, overlap, objective, control, start)
        is_fit = direction is None and found.status is not Status.SEPARATED
        fit = found if is_fit else None
        if direction is None:
            if rest := _unsaturated(overlap, objective, fit):
                overlap, kept, gram = rest
            elif overlap is data or len(kept := _determined(objective, fit)) == len(
                objective.free
            ):
                break
    pivots = free if fit is None else without(free, kept)
    directions = _recession_directions(overlap, fit, kept, pivots, constant, gram)
    return Separation(fit, overlap, kept, directions, pivots, np.flatnonzero(one_sided))


def _constraints(data: Dataset, loss: Loss) -> Constraints:
    """Measure columns by their spread or, where that is unknown, their range."""
    if np.isfinite(data.spread).all():
        return Constraints(loss, data.spread)
    span = np.where(data.columns.range > 0, data.columns.range, 1)
    return Constraints(loss, np.where(np.isfinite(data.spread), data.spread, span))


def _direction_without_events(
    data: Dataset, overlap: Dataset, loss: Loss, free: Array
) -> Array | None:
    """Try the combinations that vanish on the events, as at a reference without any.

    With no more events than terms, such combinations are many and mean nothing. On
    a factor of 40 levels, this makes a fit five times as fast.
    """
    if data.rows.n_columns > MAX_MATRIX_WIDTH or overlap.counts[1] <= len(free):
        return None
    majority, events = overlap.grams
    kept = independent(events, free)
    if len(kept) == len(free):
        return None
    span = null_vectors(events, kept, without(free, kept))
    span *= -np.sign(majority[0] @ span)
    # A few rows rule out most of them, and every row must then confirm the rest.
    span = span[:, (null_components(with_ones(overlap.pilot.X), span) <= 0).all(axis=0)]
    if not span.any():
        return None
    constraints = _constraints(data, loss)
    direction = constraints.normalized(
        np.sum([constraints.normalized(each) for each in span.T], axis=0)
    )
    return direction if constraints.is_separating(overlap.rows, direction) else None


def _fit_or_direction(
    data: Dataset,
    overlap: Dataset,
    objective: Objective,
    control: Control,
    start: Array | None,
) -> tuple[Solution, Array | None]:
    """Return a fit as far as it went, and any direction that separates some rows."""
    patience = _TRIAL_ITERATIONS * (3 if objective.has_costly_hessian else 1)
    trial = replace(control, max_iter=min(control.max_iter, patience), watchful=True)
    fit = solve(overlap, objective, trial, start, may_diverge=True)
    decided = True
    for stage in (_direction_of_iterate, _direction_in_cone):
        if fit.status in (Status.CONVERGED, Status.SEPARATED):
            break
        try:
            direction = stage(
                overlap, objective, _constraints(data, objective.loss), fit
            )
        except UndecidedError:
            direction, decided = None, False
        if direction is not None:
            return fit, direction
        last = stage is _direction_in_cone
        left = (control if last else trial).max_iter - fit.n_iter
        if left > 0:
            rest = replace(control, max_iter=left)
            more = minimize(
                objective, fit.point, rest, may_diverge=not (last and decided)
            )
            fit = replace(more, n_iter=fit.n_iter + more.n_iter)
    return fit, None


def _direction_of_iterate(
    data: Dataset, objective: Objective, constraints: Constraints, fit: Solution
) -> Array | None:
    """Look among the directions that move only the rows which Newton still pushes.

    Among nearly redundant columns, rounding defeats a search of the whole cone.
    """
    point = fit.point
    if objective.wide or point.curvature is None:
        return None
    step = -point.curvature.solve(point.gradient)
    rest = data.restricted(partial(_is_at_rest, objective.loss, point.theta, step))
    kept, gram = resolved_columns(rest, objective.free)
    dropped = without(objective.free, kept)
    if gram is None or not len(dropped):
        return None
    span = null_vectors(gram, kept, dropped)
    for guess in (step, point.theta):
        direction = constraints.normalized(span @ guess[dropped])
        if constraints.is_separating(data.rows, direction):
            return direction
    return separating_direction(data.rows, constraints, span)


def _is_at_rest(loss: Loss, theta: Array, step: Array, block: Block) -> Array:
    """A Newton step adds about 1 to the margin of a row that runs off."""
    sign = np.where(block.is_event, loss.event_sign, -1)
    saturated = sign * block.scores(theta) > _SATURATED
    return ~saturated & (sign * block.scores(step) < 0.25)


def _direction_in_cone(
    data: Dataset, objective: Objective, constraints: Constraints, fit: Solution
) -> Array | None:
    if objective.wide:
        raise UndecidedError
    span = axes(len(fit.theta), objective.free)
    return separating_direction(data.rows, constraints, span)


def _unsaturated(
    overlap: Dataset, objective: Objective, fit: Solution | None
) -> tuple[Dataset, Array, Array | None] | None:
    """Return the rows not fitted to within rounding, if they lose a coordinate.

    One wild value can block a separating direction so faintly that the optimum, though
    finite, lies past anything that the data can resolve.
    """
    if fit is None or not objective.loss.event_sign or objective.wide:
        return None
    gradient, curvature = fit.point.gradient, fit.point.curvature
    if curvature is None or fit.point.lightest > UNRESOLVED:
        return None
    # Newton's method may run out of iterations on the way, with nothing left to gain.
    gains = gradient @ curvature.solve(gradient) > UNRESOLVED
    if fit.status is not Status.CONVERGED and gains:
        return None
    rest = overlap.restricted(partial(_is_unsaturated, fit.theta))
    if not rest.counts.all():
        return None
    kept, gram = resolved_columns(rest, objective.free)
    return (rest, kept, gram) if len(kept) < len(objective.free) else None


def _determined(objective: Objective, fit: Solution | None) -> Array:
    """Return the free coordinates, less any that a fit's Hessian shows redundant.

    Rounding can hide one from a Gram matrix, once the rows that held it are gone.
    """
    if fit is None or not objective.loss.event_sign or objective.wide:
        return objective.free
    hessian, curvature = fit.point.hessian, fit.point.curvature
    if hessian is None or curvature is None or not curvature.singular:
        return objective.free
    return independent(hessian, objective.free)


def _is_unsaturated(theta: Array, block: Block) -> Array:
    return block.scores(theta) * np.where(block.is_event, 1, -1) < _SATURATED


def separating_columns(
    data: Dataset, loss: Loss, free: Array, whole: Dataset | None = None
) -> tuple[Array, Array | None]:
    """Find the columns with the events to one side, and a direction that uses them.

    If ``data`` are some rows of ``whole``, the direction is in the units of that.
    """
    one_sided = np.zeros(data.rows.n_columns + 1, dtype=int)
    slopes = free[free > 0] - 1
    mean = data.event_mean
    # A few rows on both sides of the events' mean spare a slow pass over them all.
    if _surrounds(_majority_bounds(data.pilot), mean, slopes) or (
        data.sample is not None
        and _surrounds(data.sample.reduce(_majority_bounds, _widest), mean, slopes)
    ):
        return one_sided, None
    (low, event_low), (high, event_high) = data.columns.low, data.columns.high
    if not loss.event_sign:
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
    direction = one_sided[1:] / _constraints(whole or data, loss).unit
    return one_sided, np.concatenate([[-direction @ threshold], direction])


def _majority_bounds(block: Block) -> tuple[Array, Array]:
    return column_bounds(block.X[block.present(False)])


def _widest(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple:
    return np.minimum(left[0], right[0]), np.maximum(left[1], right[1])


def _surrounds(bounds: tuple[Array, Array], mean: Array, slopes: Array) -> bool:
    low, high = bounds
    slack = HALF_PRECISION * (high - low)
    return bool(((low + slack < mean) & (mean < high - slack))[slopes].all())


def _recession_directions(
    overlap: Dataset,
    fit: Solution | None,
    kept: Array,
    dropped: Array,
    constant: Array,
    gram: Array | None,
) -> Matrix:
    """Return a basis of the directions that change no overlapping row's score.

    ``gram`` is those rows' balanced Gram matrix, if that is known.
    """
    size = len(constant)
    wide = size > MAX_MATRIX_WIDTH + 1
    if not len(dropped):
        return np.empty((size, 0))
    if fit is not None and not wide and not constant[dropped].all():
        gram = balanced_gram(overlap.rows, overlap.spread) if gram is None else gram
        return null_vectors(gram, kept, dropped)
    vectors = axes(size, dropped)
    if fit is None:
        return vectors if wide else dense(vectors)
    # Each of these columns has one value on all the overlapping rows.
    some = overlap.rows.gather(lambda block: np.flatnonzero(block.weights)[:1])
    intercepts = -dense(some.X[:1])[:, dropped - 1]
    if wide:
        return sparse.vstack([sparse.csc_array(intercepts), vectors[1:]], format="csc")
    return np.vstack([intercepts, dense(vectors)[1:]])
