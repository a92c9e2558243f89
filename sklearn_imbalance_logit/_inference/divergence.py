"""Which terms have no finite estimate, which way they run, and what bounds them."""

from functools import partial

import numpy as np
from scipy import sparse

from .._data.basis import Basis
from .._data.blocks import Block
from .._data.coordinates import Coordinates
from .._data.rows import LocalRows
from .._glm.fit import Fit
from .._glm.leverage import score_variances
from .._glm.losses import LogisticLoss, Loss
from .._glm.newton import Control, minimize
from .._glm.objective import Objective, loss_hessian
from .._glm.penalties import Ridge, weak_prior
from .._linalg.factor import Factor
from .._linalg.matrices import row_dots, sparing_product, stack, with_column
from .._linalg.rank import null_components
from .._typing import Array, Matrix
from .deviance import MOST_HESSIAN_WIDTH, Deviance, signed_rows
from .nodes import FAINT_ROOT, LEAST_ROOT, Curves, Nodes, TermNodes
from .placement import filled_in
from .reach import Reach
from .subsample import Sampler, Subsample
from .tracing import refine, solve_nodes, trace_batches

# Rows that are this near to a loss of zero in all are as good as separated.
_FAR_LOSS = FAINT_ROOT**2 / 8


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


def bound_terms(
    basis: Basis,
    fit: Fit,
    overlap: Subsample | None,
    terms: Array,
    shifts: Array,
    goal: float,
) -> tuple[TermNodes, Array]:
    """Profile each row of ``terms @ theta + shifts`` on the side where it is bounded.

    Also returns the way that each runs off, or 0 if it can go both ways. A bound that
    cannot be found is left out, so an interval is never too narrow.
    """
    origin = basis.data.held if fit.solution is None else fit.solution.theta
    separated, factor = _separated_rows(basis, fit)
    rows, weights = signed_rows(fit.objective.loss, separated)
    rays = Block(sparing_product(rows, fit.directions), weight=weights)
    inward, far, inverse = _run_off(
        rays, rows @ origin, (fit.theta - origin)[fit.pivots]
    )
    factor = _loosened(factor, fit, rows, rays)
    reach = Reach.of(rows, rays.raw, fit.directions, terms)
    span, held = factor.to_white(fit.directions), factor.to_white(fit.theta - origin)
    sides = np.where(terms @ (fit.directions @ inward) > 0, 1, -1)
    normals, estimates = terms @ factor.whitener, terms @ origin + shifts
    errors = np.linalg.norm(normals, axis=1)
    # Each curve goes against its term's way.
    normals *= (-sides / errors)[:, None]
    zeros = sides * estimates / errors
    # With no overlap, a loss under this proves that every row is still separated.
    complete = overlap is None and basis.data.offset is None
    proof = np.log(2) * min(weights.min(), 1) if complete else None

    def trace(batch: Array) -> TermNodes:
        bears, bounded = reach.rows_of(batch)
        if not len(batch := batch[bounded]):
            return TermNodes.of([])
        needed = np.flatnonzero(bears.any(axis=0))
        deviance = _deviance(
            fit.objective.loss,
            overlap,
            rows[needed],
            weights[needed],
            ~bears.T[needed],
            origin,
            factor,
        )
        # With no Hessians, a failure means too slow a descent, from any start.
        goals, persistent = np.full(len(batch), goal), len(held) <= MOST_HESSIAN_WIDTH
        curves = Curves(normals[batch], goals, zeros[batch], True, persistent)
        along = curves.normals @ span @ inverse @ span.T
        starts = _best_starts(
            deviance, curves, (held, curves.normals), (span @ far, along)
        )
        nodes = _trace(deviance, curves, starts, held, span @ far, proof)
        return filled_in(
            TermNodes(batch[nodes.curves], nodes.roots, nodes.positions, nodes.slopes)
        )

    n_rows = len(weights) + (0 if overlap is None else len(overlap.block))
    index, roots, positions, slopes = trace_batches(
        trace, np.arange(len(terms)), (n_rows, len(held)), basis.data.rows.threads
    )
    values = estimates[index] - (sides * errors)[index] * positions
    found = TermNodes(index, -sides[index] * roots, values, errors[index] * slopes)
    return found, sides * np.isin(np.arange(len(terms)), index)


def _deviance(
    loss: Loss,
    overlap: Subsample | None,
    rows: Matrix,
    weights: Array,
    absent: Array,
    origin: Array,
    factor: Factor,
) -> Deviance:
    """Put the rows that overlap above the signed, separated ones."""
    if overlap is not None:
        fitted, their_weights = signed_rows(loss, overlap)
        rows, weights = stack([fitted, rows]), np.append(their_weights, weights)
    return Deviance(loss, rows, weights, origin, factor.whitener, absent=absent)


def _trace(
    deviance: Deviance,
    curves: Curves,
    starts: Array,
    held: Array,
    far: Array,
    proof: float | None,
) -> Nodes:
    """Begin where each term is zero or, failing that, where the prior holds it."""
    everyone = np.arange(len(starts))
    nodes = solve_nodes(deviance, curves, everyone, starts, proof or 4 * _FAR_LOSS)
    if curves.persistent and (lost := np.flatnonzero(~nodes.valid)).size:
        more = solve_nodes(deviance, curves, lost, np.tile(held, (len(lost), 1)))
        nodes = nodes.joined(more)
    # A term that a complete separation can do without is free to go both ways.
    nodes = nodes.take(nodes.valid & (np.isfinite(nodes.slopes) | (proof is None)))
    if not len(nodes.curves):
        return nodes
    # Every curve is faint at the far point, so its lower roots lie on the way there.
    some, ends = nodes.curves, curves.normals @ far
    some = some[(nodes.roots > LEAST_ROOT) & (nodes.positions > ends[some])]
    zeros, points = np.zeros(len(some)), np.tile(far, (len(some), 1))
    faint = Nodes(
        some,
        ends[some],
        zeros,
        zeros * np.nan,
        zeros == 0,
        points,
        curves.normals[some],
    )
    return refine(deviance, curves, nodes.joined(faint))


def _separated_rows(basis: Basis, fit: Fit) -> tuple[Subsample, Factor]:
    """Sample the separated rows, and factor the Hessian where a prior holds them."""
    data, loss = basis.data, fit.objective.loss
    rows = data.rows if fit.held is None else fit.held.rows
    theta = fit.theta
    sums = partial(_curvatures, loss, theta)
    hessian = loss_hessian(rows, loss, theta)
    hessian += (weak_prior(data) if fit.held is None else fit.held.prior).matrix
    if fit.solution is not None:
        hessian += fit.hessian
    factor = Factor(hessian, basis.kept)
    sampler = Sampler.of(rows, factor.whitener)
    pieces = rows.reduce(lambda b: [sampler.draw(b, b.scores(theta), sums(b))])
    return Subsample.of(pieces), factor


def _loosened(factor: Factor, fit: Fit, rows: Matrix, rays: Block) -> Factor:
    """Lengthen the unit wherever a prior holds the separated rows' scores too tightly.

    It does so along a direction that is the small difference of large terms. Weighted
    by their leverages, the rows make a unit of what moves their own scores by about 1.
    """
    spread = Factor(rays.gram(rays.weight), np.arange(1, rays.X.shape[1] + 1))
    leverages = rays.weigh(score_variances(rays, spread.whitener))
    hessian = Block(rows).gram(leverages)[1:, 1:]
    if fit.solution is not None:
        hessian += fit.hessian
    covariance = factor.inverse() + Factor(hessian, factor.free).inverse()
    return Factor(Factor(covariance, factor.free).inverse(), factor.free)


def _curvatures(loss: Loss, theta: Array, block: Block) -> Array:
    return loss.terms(block, block.scores(theta)).curvature


def _run_off(rays: Block, offsets: Array, start: Array) -> tuple[Array, Array, Array]:
    """Follow signed, separated rows along their recession directions.

    Returns a direction that separates them all, a point at which their loss is as good
    as zero, and the inverse of their Hessian there.
    """
    width = len(start)
    rows = LocalRows.of(Block(with_column(rays.raw, offsets), weight=rays.weight))
    free = np.arange(1, width + 1)
    objective = Objective(rows, LogisticLoss(), Ridge(np.zeros(width + 2)), free)
    control = Control(np.sqrt(_FAR_LOSS), 100, needs_optimum=False)
    theta = np.concatenate([[0], start, [1]])
    far = minimize(objective, objective.evaluate(theta, True), control).point
    inward = far.theta[free]
    if (rays.raw @ inward).max() >= 0:
        theta = np.append(far.theta[:-1], 0)
        point = objective.evaluate(theta, True)
        inward = minimize(objective, point, control, may_diverge=True).theta[free]
    assert isinstance(far.curvature, Factor)
    return inward, far.theta[free], far.curvature.inverse()[1:-1, 1:-1]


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
