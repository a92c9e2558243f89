"""The rows that diverging terms fit perfectly, and the space in which they move."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._data.basis import Basis
from .._data.blocks import Block
from .._data.rows import LocalRows
from .._glm.fit import Fit
from .._glm.leverage import score_variances
from .._glm.losses import LogisticLoss, Loss
from .._glm.newton import Control, minimize
from .._glm.objective import Objective, loss_hessian
from .._glm.penalties import Ridge, weak_prior
from .._linalg.factor import Factor
from .._linalg.matrices import sparing_product, with_column
from .._typing import Array, Matrix
from .deviance import signed_rows
from .nodes import FAINT_LOSS
from .subsample import Sampler, Subsample

# Rows that are this near to a loss of zero in all are as good as separated.
_FAR_LOSS = FAINT_LOSS / 4


@dataclass(frozen=True)
class Separated:
    """A sample of those rows, signed, and their ``rays`` along the fit's directions.

    Attributes
    ----------
    origin : the fit of the other rows.
    factor : whitens moves from there. The next three are in its coordinates.
    held, far : where the prior holds the rows, and where their loss is as good as zero.
    freedom : the inverse of their Hessian at ``far``, within the recession directions.
    inward : a change in the parameters that separates them all.
    """

    rows: Matrix
    weights: Array
    rays: Matrix
    origin: Array
    factor: Factor
    held: Array
    far: Array
    freedom: Array
    inward: Array


def find_separated(basis: Basis, fit: Fit) -> Separated:
    """Describe the separated rows of a fit with diverging terms."""
    origin = basis.data.held if fit.solution is None else fit.solution.theta
    sample, factor = _sampled(basis, fit)
    rows, weights = signed_rows(fit.objective.loss, sample)
    rays = Block(sparing_product(rows, fit.directions), weight=weights)
    held = fit.theta - origin
    inward, far, inverse = _run_off(rays, rows @ origin, held[fit.pivots])
    factor = _loosened(factor, fit, rows, rays)
    span = factor.to_white(fit.directions)
    return Separated(
        rows,
        weights,
        rays.raw,
        origin,
        factor,
        held=factor.to_white(held),
        far=span @ far,
        freedom=span @ inverse @ span.T,
        inward=fit.directions @ inward,
    )


def _sampled(basis: Basis, fit: Fit) -> tuple[Subsample, Factor]:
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
