"""Tabulate the profile likelihood of every term that has a finite estimate."""

import numpy as np

from ..._data.rows import LocalRows
from ..._glm.fit import Fit
from ..._glm.objective import loss_hessian
from ..._linalg.factor import Factor
from ..._linalg.matrices import row_dots
from ..._typing import Array
from ..subsample import Subsample
from .deviance import Deviance, FirthDeviance, signed_rows
from .nodes import Curves, Nodes, TermNodes
from .redrawing import second_sample
from .tracing import refine, solve_nodes, trace_batches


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
    index, roots, positions, slopes = trace_batches(
        trace, np.arange(len(terms)), shape, fit.data.rows.threads
    )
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
        whitener = Factor(hessian + penalty.information, fit.objective.free).whitener
    rows, weights = signed_rows(loss, subsample)
    if penalty.needs_hessian:
        return FirthDeviance(rows, weights, theta, whitener), whitener
    return Deviance(loss, rows, weights, theta, whitener, penalty.information), whitener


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
