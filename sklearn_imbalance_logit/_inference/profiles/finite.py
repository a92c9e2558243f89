"""Tabulate the profile likelihood of every term that has a finite estimate."""

from functools import partial

import numpy as np

from ..._data.rows import LocalRows
from ..._glm.fit import Fit
from ..._glm.objective import loss_hessian
from ..._linalg.factor import Cholesky
from ..._linalg.matrices import row_dots
from ..._typing import Array, Map
from ..subsample import Subsample
from .deviance import Deviance, FirthDeviance, Tile, signed_rows
from .nodes import TOLERANCE, Curves, Nodes, TermNodes
from .redrawing import second_sample
from .tracing import refine, solve_nodes, trace_batches

# With fewer rows times terms, tracing every curve costs less than choosing which.
_FEW_VALUES = 2**16
# A straight profile is stored as its two ends, this many standard errors out.
_STRAIGHT = 1e7
# A series in a row's change of score is no guide once that change passes this.
_WILD_CHANGE = 2.0


def profile_terms(
    fit: Fit, subsample: Subsample, terms: Array, estimates: Array, goals: Array
) -> TermNodes:
    """Profile each row of ``terms @ theta`` out to its goal for the root.

    ``estimates`` are the values to report at the optimum, so they may hold a shift.
    """
    nodes, ends = _profile(fit, subsample, terms, estimates, goals)
    again, subsample = second_sample(fit, subsample, terms, ends)
    if not len(again):
        return nodes
    better = _profile(fit, subsample, terms[again], estimates[again], goals[again])[0]
    others = TermNodes(*(column[~np.isin(nodes.terms, again)] for column in nodes))
    return TermNodes.of([others, better._replace(terms=again[better.terms])])


def _profile(
    fit: Fit, subsample: Subsample, terms: Array, estimates: Array, goals: Array
) -> tuple[TermNodes, Array]:
    """Also return the moves in ``theta`` to both ends of terms traced on a sample."""
    deviance, whitener = _deviance(fit, subsample)
    moves = np.zeros((len(terms), 2, terms.shape[1]))
    errors = np.linalg.norm(terms @ fit.factor.whitener, axis=1)
    normals = terms @ whitener
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    straight, threads = np.zeros(len(terms), dtype=bool), fit.data.rows.threads
    if deviance.n_rows * len(terms) > _FEW_VALUES:
        straight = _wald_errors(deviance, normals, goals, threads) < 2 * TOLERANCE
    lines = np.tile(np.flatnonzero(straight), 2)
    ends = np.repeat([-_STRAIGHT, _STRAIGHT], len(lines) // 2)

    def trace(batch: Array) -> TermNodes:
        index, signs = np.tile(batch, 2), np.repeat([-1.0, 1.0], len(batch))
        zeros = -signs * (estimates / errors)[index]
        curves = Curves(signs[:, None] * normals[index], goals[index], zeros)
        nodes = _trace(deviance, curves)
        if not subsample.is_whole:
            moves[index, 1 * (signs > 0)] = _points_at_goals(curves, nodes) @ whitener.T
        # Both of a term's curves begin at its estimate.
        nodes = nodes.take((nodes.positions > 0) | (signs[nodes.curves] > 0))
        sign = signs[nodes.curves]
        return TermNodes(
            index[nodes.curves],
            sign * nodes.roots,
            sign * nodes.positions,
            nodes.slopes,
        )

    shape = deviance.n_rows, deviance.width
    bent = trace_batches(trace, np.flatnonzero(~straight), shape, threads)
    lined = TermNodes(lines, ends, ends, np.ones(len(ends)))
    index, roots, positions, slopes = TermNodes.of([lined, bent])
    values = estimates[index] + errors[index] * positions
    return TermNodes(index, roots, values, errors[index] * slopes), moves


def _points_at_goals(curves: Curves, nodes: Nodes) -> Array:
    """Return about where each curve meets its goal, from the node nearest to that."""
    shares = nodes.roots / curves.goals[nodes.curves]
    order = np.lexsort((np.abs(shares - 1) / (shares + 1), nodes.curves))
    best = order[nodes.curves[order].searchsorted(np.arange(len(curves.goals)))]
    return nodes.points[best] / np.maximum(shares[best], 1)[:, None]


def _deviance(fit: Fit, subsample: Subsample) -> tuple[Deviance, Array]:
    """Return the subsample's deviance, and what whitens its own Hessian."""
    assert fit.solution is not None
    loss, penalty, theta = fit.objective.loss, fit.objective.penalty, fit.solution.theta
    whitener = fit.factor.whitener
    if not subsample.is_whole:
        block = subsample.block.reweighted(subsample.weights)
        hessian = loss_hessian(LocalRows.of(block, fit.data.rows.threads), loss, theta)
        whitener = Cholesky(hessian + penalty.information, fit.objective.free).whitener
    rows, weights = signed_rows(loss, subsample)
    if fit.is_firth:
        return FirthDeviance(rows, weights, theta, whitener), whitener
    return Deviance(loss, rows, weights, theta, whitener, penalty.information), whitener


def _wald_errors(
    deviance: Deviance, normals: Array, goals: Array, threads: Map
) -> Array:
    """Estimate by what share Wald's ends are wrong, from the next two derivatives.

    A profile that is as good as straight is not traced. So on large data, most
    intervals owe nothing to the subsample, nor to how the rows are stored.
    """
    ends = deviance.unwhitened(normals * goals[:, None])
    each = threads if len(deviance.tiles) > 2 else map
    errors, skews = np.sum(
        list(each(partial(_series, deviance, ends), deviance.tiles)), 0
    )
    return (errors + np.abs(skews)) / goals**2


@np.errstate(all="ignore")
def _series(deviance: Deviance, ends: Array, tile: Tile) -> Array:
    """Return a tile's terms of fourth order and beyond, above those of third."""
    _, slope, curvature = deviance.loss.cumulant(tile.scores.copy())
    third = deviance.loss.third_derivative(slope, curvature) * tile.weights / 6
    fourth, sums = curvature * tile.weights / 8, np.empty((2, len(ends)))
    for part in deviance.batches(len(ends)):
        changes = tile.changes(ends[part])
        squares = np.square(changes)
        wild = np.flatnonzero(squares.max(axis=0) > _WILD_CHANGE**2)
        sizes = np.abs(changes[:, wild])
        losses = np.exp(np.minimum(sizes - np.abs(tile.scores[wild]), _WILD_CHANGE))
        sums[0, part] = (losses * (sizes > _WILD_CHANGE)) @ tile.weights[wild]
        sums[1, part] = np.multiply(changes, squares, out=changes).dot(third)
        sums[0, part] += np.square(squares, out=squares).dot(fourth)
    return sums


def _trace(deviance: Deviance, curves: Curves) -> Nodes:
    """Begin with the optimum, a node near each goal, and one where the term is zero."""
    count = len(curves.goals)
    everyone, zeros = np.arange(count), np.zeros(count)
    images = curves.normals @ deviance.inverse_hessian
    variances = row_dots(images, curves.normals)
    tangents = images / variances[:, None]
    centers = Nodes(
        everyone, zeros, zeros, np.sqrt(variances), zeros == 0, 0 * tangents, tangents
    )
    far = 1.15 * curves.goals
    # Beside an outlier, no interpolation can tell on which side of it zero lies.
    nearest = far / 8 if deviance.outliers is None else 0
    reaches = (curves.zeros > nearest) & (curves.zeros < 3 * far)
    plain = ~(reaches & (np.abs(curves.zeros - 1.1 * far) < far / 4))
    which = np.append(everyone[plain], everyone[reaches])
    positions = np.append(far[plain], curves.zeros[reaches])
    nodes = solve_nodes(deviance, curves, which, positions[:, None] * tangents[which])
    return refine(deviance, curves, centers.joined(nodes))
