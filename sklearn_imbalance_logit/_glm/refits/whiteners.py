"""Coordinates in which a fit's Hessian is the identity, or nearly so."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._data.blocks import Block
from ..._linalg.factor import MAX_MATRIX_WIDTH, Cholesky
from ..._linalg.rank import without
from ..._typing import Array
from ..objective import Objective, Point


@dataclass(frozen=True)
class ExactWhitener:
    """A ``matrix`` W, of which ``W @ W.T`` is the inverse Hessian."""

    matrix: Array

    def whiten(self, vectors: Array) -> Array:
        """Map rows or gradients to whitened coordinates."""
        return vectors @ self.matrix

    def unwhiten(self, steps: Array) -> Array:
        """Map whitened steps to changes in the parameters."""
        return steps @ self.matrix.T


@dataclass(frozen=True)
class BlockWhitener:
    """Exact among the ``heavy`` coordinates, while each other has only its ``scale``.

    Most columns of wide data are rare, so the ridge is most of their curvature.
    """

    heavy: Array
    matrix: Array
    scale: Array

    def whiten(self, vectors: Array) -> Array:
        """Map rows or gradients to whitened coordinates."""
        white = vectors * self.scale
        white[..., self.heavy] = vectors[..., self.heavy] @ self.matrix
        return white

    def unwhiten(self, steps: Array) -> Array:
        """Map whitened steps to changes in the parameters."""
        changes = steps * self.scale
        changes[..., self.heavy] = steps[..., self.heavy] @ self.matrix.T
        return changes


Whitener = ExactWhitener | BlockWhitener


def block_whitener(
    objective: Objective, point: Point, precision: Array, n_values: int
) -> tuple[BlockWhitener, float]:
    """Return a whitener for a ridge fit, and about its Hessian's least eigenvalue.

    The block is as large as leaves its products cheaper than a pass over ``n_values``.
    """
    assert point.hessian is not None
    diagonal, free = point.hessian[1] + precision, objective.free
    ridge_share = precision[free] / diagonal[free]
    size = min(int(np.sqrt(n_values)), MAX_MATRIX_WIDTH)
    order = np.argsort(ridge_share, kind="stable")
    heavy = np.sort(free[order[:size]])
    hessian = objective.rows.reduce(partial(_hessian, objective, point.theta, heavy))
    factor = Cholesky(hessian + np.diag(precision[heavy]), np.arange(len(heavy)))
    scale, light = np.zeros(len(diagonal)), without(free, heavy)
    scale[light] = diagonal[light] ** -0.5
    # The rows' share of a light column's curvature limits its link with the block.
    link = np.sqrt(1 - ridge_share[order[size:]].min(initial=1))
    return BlockWhitener(heavy, factor.whitener, scale), float(1 - link)


def _hessian(objective: Objective, theta: Array, heavy: Array, block: Block) -> Array:
    curvature = objective.loss.terms(block, block.scores(theta)).curvature
    gram = Block(block.X[:, heavy[heavy > 0] - 1]).gram(curvature)
    return gram if heavy[0] == 0 else gram[1:, 1:]
