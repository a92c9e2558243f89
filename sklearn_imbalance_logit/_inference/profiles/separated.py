"""The rows that diverging terms fit perfectly, and the space in which they move."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..._data.basis import Basis
from ..._data.blocks import Block
from ..._data.rows import LocalRows
from ..._glm.cone import UndecidedError, projected
from ..._glm.fit import Fit
from ..._glm.losses import LogisticLoss, Loss
from ..._glm.newton import Control, minimize
from ..._glm.objective import Objective, loss_hessian
from ..._glm.penalties import Ridge, weak_prior
from ..._linalg.factor import Cholesky
from ..._linalg.matrices import dense, row_norms, sparing_product
from ..._linalg.rank import CANCELLED
from ..._typing import Array, Matrix
from ..subsample import Sampler, Subsample
from .deviance import signed_rows
from .nodes import FAINT_LOSS

# Rows that are this near to a loss of zero in all are as good as separated.
_FAR_LOSS = FAINT_LOSS / 4
# Of margins that aim at 1, none under this would stretch the others needlessly far.
_CLEAR_MARGIN = 0.5


@dataclass(frozen=True)
class Separated:
    """A sample of those rows, signed, and their ``rays`` along the fit's directions.

    Attributes
    ----------
    sample : the same rows, with their labels and groups.
    origin : the fit of the other rows.
    factor : whitens moves from there. The next three are in its coordinates.
    held, far : where the prior holds the rows, and where their loss is as good as zero.
    freedom : the inverse of their Hessian on the way, within the recession directions.
    inward : a change in the parameters that separates them all.
    """

    rows: Matrix
    weights: Array
    rays: Matrix
    sample: Subsample
    origin: Array
    factor: Cholesky
    held: Array
    far: Array
    freedom: Array
    inward: Array

    @cached_property
    def _ways(self) -> Array:
        """The sign with which each direction raises no loss, or else 0."""
        return np.sign((self.rays < 0).sum(axis=0)) - np.sign(
            (self.rays > 0).sum(axis=0)
        )

    def bearing_on(self, drift: Array) -> tuple[Array, Array]:
        """Mark the rows that bear on each term that may have a bound, and those terms.

        ``drift`` is each term's change along each direction. Most directions, such as
        that of a level without events, lower some losses and raise none. If one leaves
        a term alone, it fits its rows perfectly wherever the term is held. A term has
        no bound if no row is left, or if such directions move it both ways.
        """
        one_way = np.flatnonzero(self._ways)
        drift, moves = (
            (drift * self._ways)[:, one_way],
            1.0 * (self.rays[:, one_way] != 0),
        )
        bears = dense(moves @ (drift == 0).T) == 0
        both_ways = (drift > 0).any(axis=1) & (drift < 0).any(axis=1)
        bounded = bears.any(axis=0) & ~both_ways
        return bears.T[bounded], bounded

    def can_move(self, drift: Array, bears: Array) -> bool:
        """Say whether a term can rise for ever, at no cost to some rows."""
        rays = dense(self.rays[np.flatnonzero(bears)])
        units = np.abs(rays).max(axis=0)
        units[units == 0] = 1
        rays, drift = rays / units, drift / units
        try:
            free = projected(drift, -rays / row_norms(rays).clip(CANCELLED)[:, None])
        except UndecidedError:
            return False
        return bool(np.linalg.norm(free) > CANCELLED * np.linalg.norm(drift))


def find_separated(basis: Basis, fit: Fit) -> Separated:
    """Describe the separated rows of a fit with diverging terms."""
    origin = basis.data.held if fit.solution is None else fit.solution.theta
    sample, factor = _sampled(basis, fit)
    if not fit.objective.loss.event_sign:
        counted = sample.block.present(False)
        sample = Subsample(sample.block.take(counted), sample.expansion[counted])
    rows, weights = signed_rows(fit.objective.loss, sample)
    rays = Block(_rays(rows, fit.directions), weight=weights)
    held = fit.theta - origin
    spread = Cholesky(rays.gram(weights), np.arange(1, len(fit.pivots) + 1))
    # The other rows' fit may put some of these so far out that they have no curvature.
    inward, inverse = _run_off(rays, spread, held[fit.pivots] * (fit.solution is None))
    margins = -(rays.raw @ inward)
    length = 1 + np.max(rows @ origin / margins, where=margins > 0, initial=0)
    factor = _loosened(factor, fit, rows, rays, spread)
    span = factor.to_white(fit.directions)
    return Separated(
        rows,
        weights,
        rays.raw,
        sample,
        origin,
        factor,
        held=factor.to_white(held),
        far=length * span @ inward,
        freedom=span @ inverse @ span.T,
        inward=fit.directions @ inward,
    )


def _rays(rows: Matrix, directions: Array) -> Matrix:
    """Return their product without rounding, which a long step would take for a way."""
    rays = sparing_product(rows, directions)
    return rays * (abs(rays) > CANCELLED * sparing_product(abs(rows), abs(directions)))


def _sampled(basis: Basis, fit: Fit) -> tuple[Subsample, Cholesky]:
    """Sample the separated rows, and factor the Hessian where a prior holds them."""
    data, loss = basis.data, fit.objective.loss
    rows = data.rows if fit.held is None else fit.held.rows
    theta = fit.theta
    sums = partial(_curvatures, loss, theta)
    hessian = loss_hessian(rows, loss, theta)
    hessian += (weak_prior(data) if fit.held is None else fit.held.prior).matrix
    if fit.solution is not None:
        hessian += fit.hessian
    factor = Cholesky(hessian, basis.kept)
    sampler = Sampler.of(rows, factor.whitener)
    pieces = rows.reduce(lambda b: [sampler.draw(b, b.scores(theta), sums(b))])
    return Subsample.of(pieces), factor


def _loosened(
    factor: Cholesky, fit: Fit, rows: Matrix, rays: Block, spread: Cholesky
) -> Cholesky:
    """Lengthen the unit wherever a prior holds the separated rows' scores too tightly.

    It does so along a direction that is the small difference of large terms. Weighted
    by their leverages, the rows make a unit of what moves their own scores by about 1.
    """
    leverages = rays.weigh(rays.variances(spread.whitener))
    hessian = Block(rows).gram(leverages)[1:, 1:]
    if fit.solution is not None:
        hessian += fit.hessian
    covariance = factor.inverse() + Cholesky(hessian, factor.free).inverse()
    return Cholesky(Cholesky(covariance, factor.free).inverse(), factor.free)


def _curvatures(loss: Loss, theta: Array, block: Block) -> Array:
    return loss.terms(block, block.scores(theta)).curvature


def _run_off(rays: Block, spread: Cholesky, start: Array) -> tuple[Array, Array]:
    """Return a direction that gives each signed row a wide margin, if any does.

    Also return the inverse of their Hessian there.
    """
    start, weights = np.append(0, start), rays.weights
    objective = Objective(
        LocalRows.of(rays), LogisticLoss(), Ridge(0 * start), spread.free
    )
    # Least squares mostly gives every row a margin, and then needs only stretching.
    even = -spread.solve(rays.moments(weights))
    if (worst := rays.scores(even).max()) < -_CLEAR_MARGIN:
        start = even * np.log(1 + 2 * weights.sum() / _FAR_LOSS) / -worst
    point = objective.evaluate(start, True)
    control = Control(np.sqrt(_FAR_LOSS), 100, needs_optimum=False)
    far = minimize(objective, point, control).point
    assert isinstance(far.curvature, Cholesky)
    return far.theta[1:], far.curvature.inverse()[1:, 1:]
