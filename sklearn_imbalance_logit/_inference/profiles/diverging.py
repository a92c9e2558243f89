"""Which terms have no finite estimate, which way they run, and what bounds them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._data.basis import Basis
from ..._data.coordinates import Coordinates
from ..._data.dataset import Dataset
from ..._glm.fit import Fit
from ..._glm.losses import Loss
from ..._linalg.matrices import row_dots, row_norms, stack
from ..._linalg.precision import THIRD_PRECISION
from ..._linalg.rank import null_components
from ..._typing import Array, Matrix
from ..subsample import Subsample
from .deviance import MOST_HESSIAN_WIDTH, Deviance, signed_rows
from .nodes import FAINT_LOSS, Curves, Nodes, TermNodes
from .placement import filled_in
from .separated import Separated
from .tracing import refine, solve_nodes, trace_batches


def diverging_terms(coordinates: Coordinates, directions: Matrix) -> Array:
    """Mark the raw terms that change along some of the recession directions."""
    if sparse.issparse(directions):
        return abs(directions).sum(axis=1) > 0
    if not directions.size:
        return np.zeros(len(directions), dtype=bool)
    if coordinates.shift is None and coordinates.mixing is None:
        return directions.any(axis=1)
    terms = coordinates.raw(np.eye(len(directions)))
    return np.count_nonzero(null_components(terms, directions), axis=1) > 0


class PureReference(NamedTuple):
    """A reference level of one class, against which some ``levels`` all run off."""

    levels: Array
    has_events: bool


def pure_references(data: Dataset, directions: Matrix) -> list[PureReference]:
    """Find directions that move the rows where some two-valued columns are low."""
    if sparse.issparse(directions):
        return []
    columns, found = data.unmixed.columns, []
    for i, direction in enumerate(data.rows.coordinates.unmixed(directions).T):
        at_low = direction[0] + direction[1:] @ columns.low.min(axis=0)
        steps = direction[1:] * columns.range
        levels = np.flatnonzero(np.abs(steps) > THIRD_PRECISION * np.abs(steps).max())
        cancels = np.allclose(steps[levels], -at_low, rtol=THIRD_PRECISION, atol=0)
        if cancels and len(levels) and columns.two_valued[levels].all():
            events = data.event_sum @ directions[:, i] / at_low
            found.append(
                PureReference(
                    levels + 1,
                    abs(events) > THIRD_PRECISION * min(data.totals[1], 1),
                )
            )
    return found


def lone_terms(basis: Basis, fit: Fit, diverging: Array) -> tuple[Array, int]:
    """Return the terms that diverge alone with the intercept, and their deviance's df.

    No other term's deviance has a known law. Each direction in which terms separate
    rows together may inflate every slope, and adds a degree of freedom.
    """
    references = pure_references(basis.data, fit.directions) if fit.solution else []
    columns = basis.data.unmixed.for_prior.columns
    apart = (columns.low >= columns.high[::-1]).any(axis=0)
    one_sided = np.intersect1d(diverging, 1 + np.flatnonzero(apart))
    alone = np.isin(
        diverging, np.concatenate([one_sided, *(r.levels for r in references)])
    )
    alone |= (diverging == 0) & alone[diverging > 0].all()
    together = len(fit.pivots) - len(one_sided) - len(references)
    return diverging[alone], max(together + 1, 2)


def bound_terms(
    basis: Basis,
    fit: Fit,
    overlap: Subsample | None,
    separated: Separated,
    terms: Array,
    shifts: Array,
    goal: float,
) -> tuple[TermNodes, Array]:
    """Profile each row of ``terms @ theta + shifts`` on the side where it is bounded.

    Also returns the way that each runs off, or 0 if it can go both ways. A bound that
    cannot be found is left out, so an interval is never too narrow.
    """
    loss = fit.objective.loss
    drift = null_components(terms, fit.directions)
    sides = np.where(terms @ separated.inward > 0, 1, -1)
    normals = terms @ separated.factor.whitener
    estimates, errors = terms @ separated.origin + shifts, row_norms(normals)
    # Each curve goes against its term's way.
    normals *= (-sides / errors)[:, None]
    zeros = sides * estimates / errors
    # With no overlap, a loss under this proves that every row is still separated.
    complete = overlap is None and basis.data.offset is None
    floor = np.log(2) * min(separated.weights.min(), 1) if complete else FAINT_LOSS
    fitted = (
        (separated.rows[:0], separated.weights[:0])
        if overlap is None
        else signed_rows(loss, overlap)
    )
    shape = len(fitted[1]) + len(separated.weights), normals.shape[1]
    # With no Hessians, a failure means too slow a descent, from any start.
    persistent = shape[1] <= MOST_HESSIAN_WIDTH

    def trace(batch: Array) -> TermNodes:
        bears, bounded = separated.bearing_on(drift[batch])
        if not len(batch := batch[bounded]):
            return TermNodes.of([])
        goals = np.full(len(batch), goal)
        curves = Curves(normals[batch], goals, zeros[batch], separated.far, persistent)
        deviance = _deviance(loss, fitted, separated, bears)
        nodes = _first_nodes(deviance, curves, separated, floor)
        # A term that is faint at zero may be free to go both ways. One that a complete
        # separation can do without is sure to be.
        back = -sides[batch, None] * drift[batch]
        free = [
            np.isnan(slope) and (complete or separated.can_move(back[i], bears[i]))
            for i, slope in zip(nodes.curves, nodes.slopes, strict=True)
        ]
        nodes = refine(deviance, curves, nodes.take(~np.array(free, dtype=bool)))
        return filled_in(
            TermNodes(batch[nodes.curves], nodes.roots, nodes.positions, nodes.slopes)
        )

    everyone = np.arange(len(terms))
    index, roots, positions, slopes = trace_batches(
        trace, everyone, shape, basis.data.rows.threads
    )
    values = estimates[index] - (sides * errors)[index] * positions
    found = TermNodes(index, -sides[index] * roots, values, errors[index] * slopes)
    return found, sides * np.isin(everyone, index)


def _deviance(
    loss: Loss, fitted: tuple[Matrix, Array], separated: Separated, bears: Array
) -> Deviance:
    """Put the rows that overlap above the separated ones that bear on some curves."""
    some = np.flatnonzero(bears.any(axis=0))
    return Deviance(
        loss,
        stack([fitted[0], separated.rows[some]]),
        np.append(fitted[1], separated.weights[some]),
        separated.origin,
        separated.factor.whitener,
        absent=~bears.T[some],
    )


def _first_nodes(
    deviance: Deviance, curves: Curves, separated: Separated, floor: float
) -> Nodes:
    """Begin where each term is zero or, failing that, where the prior holds it."""
    held, far, normals = separated.held, separated.far, curves.normals
    ways = (held, normals), (far, normals @ separated.freedom)
    starts = _best_starts(deviance, curves, *ways)
    everyone = np.arange(len(starts))
    nodes = solve_nodes(deviance, curves, everyone, starts, floor)
    if curves.persistent and (lost := np.flatnonzero(~nodes.valid)).size:
        more = solve_nodes(deviance, curves, lost, np.tile(held, (len(lost), 1)))
        nodes = nodes.joined(more)
    return nodes.take(nodes.valid)


def _best_starts(
    deviance: Deviance, curves: Curves, *ways: tuple[Array, Array]
) -> Array:
    """Go from each point along each curve's tangent to its zero, and keep the best."""
    starts = []
    for point, tangents in ways:
        distance = (curves.zeros - curves.normals @ point) / row_dots(
            tangents, curves.normals
        )
        starts.append(point + distance[:, None] * tangents)
    with np.errstate(all="ignore"):
        values = [
            deviance.evaluate(np.arange(len(each)), each, False)[0] for each in starts
        ]
    best = np.argmin(np.nan_to_num(values, nan=np.inf), axis=0)
    return np.array(starts)[best, np.arange(len(best))]
