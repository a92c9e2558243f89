"""The fit without an added row, and what its refits reuse."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ..._data.blocks import Block
from ..._data.rows import LocalRows
from ..._linalg.factor import MAX_MATRIX_WIDTH, Cholesky
from ..._linalg.matrices import slices
from ..._typing import Array, Map
from ..leave_one_out import factor_at
from ..losses import LogisticLoss
from ..objective import Objective, Point
from ..penalties import Ridge
from .bounds import Bound, LengthBound, RidgeBound
from .expansion import MAX_WIDTH, Expansion, expand
from .whiteners import ExactWhitener, Whitener, block_whitener

# A factor is no larger than dense rows, and saves most of each refit's passes.
MAX_DENSE_WIDTH = 4 * MAX_MATRIX_WIDTH
# A tile of scores stays in the cache. It has enough points for a matrix product to
# repay reading the rows.
_TILE_ROWS, _DENSE_POINTS, _SPARSE_POINTS = 1024, 64, 8


@dataclass(frozen=True)
class BaseFit:
    """The training rows, and their logistic ridge fit ``theta``.

    Attributes
    ----------
    whitener : gives the coordinates of every step from ``theta``.
    residual : the whitened gradient that is left at ``theta``.
    bound : limits how far a step can change the Hessian.
    expansion : a model of the gradient, if the rows are enough to repay one.
    """

    rows: Block
    theta: Array
    penalty: Ridge
    free: Array
    whitener: Whitener
    residual: Array
    bound: Bound
    expansion: Expansion | None

    @property
    def is_exact(self) -> bool:
        """Whether the whitened Hessian is the identity, and not only near it."""
        return isinstance(self.whitener, ExactWhitener)

    @cached_property
    def ridge_norm(self) -> float:
        """The length of ``theta`` as the ridge measures it."""
        return np.sqrt(abs(self.theta @ self.penalty.gradient(self.theta)))

    def moved(self, step: Array) -> Array:
        """Return the parameters after each whitened step."""
        thetas = self.whitener.unwhiten(step)
        thetas += self.theta
        return thetas

    def gradients(self, steps: Array, expands: bool) -> Array:
        """Return the whitened gradient after each step, by the expansion or a pass."""
        if expands and self.expansion is not None:
            return self.residual + steps + self.expansion.quadratic_term(steps)
        thetas, X = self.moved(steps), self.rows.X
        gradients = self.penalty.gradient(thetas)
        size = _SPARSE_POINTS if sparse.issparse(X) else _DENSE_POINTS
        for part in slices(len(steps), size):
            negated = -thetas[part]
            for some, weights, events in self._tiles:
                rows = X if some is None else X[some]
                # The loss's value would take twice as long, and is not found.
                tile = negated[:, 1:] @ rows.T
                tile += negated[:, :1]
                tile[:, events] *= -1
                np.exp(tile, out=tile)
                tile += 1
                np.divide(weights, tile, out=tile)
                gradients[part, 0] += tile @ np.ones(len(weights))
                gradients[part, 1:] += tile @ rows
        return self.whitener.whiten(gradients)

    @cached_property
    def _tiles(self) -> list[tuple[slice | None, Array, Array]]:
        """Parts of the rows, their signed weights, and their events."""
        X, is_event = self.rows.X, self.rows.is_event
        weights = np.where(is_event, -1, 1) * self.rows.weights
        if sparse.issparse(X):
            return [(None, weights, self.rows.events)]
        parts = slices(len(X), _TILE_ROWS)
        return [(p, weights[p], np.flatnonzero(is_event[p])) for p in parts]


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
    expansion = None
    if isinstance(point.curvature, Cholesky):
        matrix = point.curvature.whitener
        whitener = ExactWhitener(matrix)
        if 0 < len(free) <= MAX_WIDTH:
            bound, expansion = expand(rows, theta, matrix)
        else:
            bound = LengthBound(longest_row(rows, matrix))
    else:
        size = block.X.size + len(block)
        whitener, least = block_whitener(objective, point, penalty.diagonal, size)
        bound = RidgeBound(least)
    residual = whitener.whiten(point.gradient)
    base = BaseFit(block, theta, penalty, free, whitener, residual, bound, expansion)
    return base, point


def longest_row(rows: LocalRows, whitener: Array) -> float:
    """Return the greatest whitened length of a row."""
    return float(np.sqrt(rows.reduce(partial(_largest_variance, whitener), max)))


def _largest_variance(whitener: Array, block: Block) -> float:
    return block.variances(whitener).max(initial=0)
