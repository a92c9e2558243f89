"""The fit without an added row, and what its refits reuse."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from ..._data.blocks import Block
from ..._data.rows import LocalRows
from ..._linalg.factor import MAX_MATRIX_WIDTH, Factor
from ..._linalg.matrices import row_norms
from ..._linalg.precision import THIRD_PRECISION
from ..._typing import Array, Map
from ..leave_one_out import factor_at
from ..leverage import score_variances
from ..losses import LogisticLoss
from ..objective import Objective, Point
from ..penalties import Ridge
from .bounds import Bound, LengthBound, RidgeBound
from .expansion import MAX_WIDTH, Expansion, expand
from .gradients import loss_gradients, rough_error
from .rounded import RoundedPass
from .whiteners import BlockWhitener, ExactWhitener, Whitener, block_whitener

# A factor is no larger than dense rows, and saves most of each refit's passes.
MAX_DENSE_WIDTH = 4 * MAX_MATRIX_WIDTH

Stage = Expansion | RoundedPass


@dataclass(frozen=True)
class BaseFit:
    """The training rows, and their logistic ridge fit ``theta``.

    Attributes
    ----------
    whitener : gives the coordinates of every step from ``theta``.
    residual : the whitened gradient that is left at ``theta``.
    bound : limits how far a step can change the Hessian.
    rough_error : bounds the rounding of a rough gradient; None if none would pay.
    stages : ever more exact, and more costly, models of the gradient.
    """

    rows: Block
    theta: Array
    penalty: Ridge
    free: Array
    whitener: Whitener
    residual: Array
    bound: Bound
    rough_error: float | None
    stages: tuple[Stage, ...]

    def moved(self, step: Array) -> Array:
        """Return the parameters after each whitened step."""
        thetas = self.whitener.unwhiten(step)
        thetas += self.theta
        return thetas

    def gradient(self, step: Array, stage: Stage | None, rough: Array | None) -> Array:
        """Return the whitened gradient after each step, by a stage or else by a pass.

        Those marked ``rough`` need only single precision.
        """
        whiten = self.whitener.whiten
        if stage is None:
            thetas = self.moved(step)
            gradients = loss_gradients(self.rows, thetas, rough)
            return whiten(gradients + self.penalty.gradient(thetas))
        if isinstance(stage, RoundedPass):
            change = stage.change(step)
            change += self.residual.astype(stage.dtype)
            return change
        gradients = self.residual + step + stage.quadratic_term(step)
        if len(stage.exact):
            gradients += whiten(loss_gradients(stage.exact, self.moved(step), rough))
            gradients -= stage.gradient + step @ stage.hessian
        return gradients


def prepare(
    block: Block, theta: Array, penalty: Ridge, free: Array, threads: Map
) -> tuple[BaseFit, Point]:
    """Return what refits need of some rows, and the objective's state at ``theta``."""
    rows = LocalRows.of(block, threads)
    objective = Objective(rows, LogisticLoss(), penalty, free)
    point = objective.evaluate(theta, True)
    small = not sparse.issparse(block.X) and rows.n_columns <= MAX_DENSE_WIDTH
    if objective.wide and small:
        point = point._replace(curvature=factor_at(objective, theta))
    whitener: Whitener
    bound: Bound
    stages: tuple[Stage, ...] = ()
    if isinstance(point.curvature, Factor):
        matrix = point.curvature.whitener
        whitener = ExactWhitener(matrix)
        if 0 < len(free) <= MAX_WIDTH:
            bound, stages = expand(block, rows, theta, matrix)
        else:
            bound = LengthBound(longest_row(rows, matrix))
    else:
        size = block.X.size + len(block)
        whitener, least = block_whitener(objective, point, penalty.diagonal, size)
        bound = RidgeBound(least)
    residual = whitener.whiten(point.gradient)
    assert point.hessian is not None
    rounding = rough_error(len(block), point.hessian[0, 0])
    base = BaseFit(
        block, theta, penalty, free, whitener, residual, bound, rounding, stages
    )
    if isinstance(bound, RidgeBound) and sparse.issparse(block.X):
        base = replace(base, stages=_rounded_passes(base, bound.inflation))
    return base, point


@np.errstate(all="ignore")
def _rounded_passes(base: BaseFit, inflation: float) -> tuple[RoundedPass, ...]:
    """Measure a pass in single precision against one in double, to see if it serves."""
    assert isinstance(base.whitener, BlockWhitener)
    stage = RoundedPass.of(base.rows, base.theta, base.penalty.diagonal, base.whitener)
    probes = stage.probes()
    errors = base.gradient(probes, stage, None) - base.gradient(probes, None, None)
    # An error is bounded as if it lay along the Hessian's least direction, for which
    # rounding has no preference.
    rounding = float(row_norms(errors).max()) / inflation
    return (replace(stage, rounding=rounding),) if rounding < THIRD_PRECISION else ()


def longest_row(rows: LocalRows, whitener: Array) -> float:
    """Return the greatest whitened length of a row."""
    return float(np.sqrt(rows.reduce(partial(_largest_variance, whitener), max)))


def _largest_variance(whitener: Array, block: Block) -> float:
    return score_variances(block, whitener).max(initial=0)
