"""The fit without an added row, and what its refits reuse."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..._data.blocks import Block
from ..._data.rows import LocalRows, Rows
from ..._linalg.conjugate_gradients import ConjugateGradients, Diagonal
from ..._linalg.factor import Factor
from ..._linalg.matrices import scale_rows, stack, with_ones
from ..._typing import Array, Matrix
from ..losses import LogisticLoss
from ..newton import Solution
from .expansion import (
    MAX_WIDTH,
    Bound,
    Stage,
    awkwardness,
    expand,
    pack_tensor,
    stage_sizes,
)

_SWEEP_BLOCK_VALUES = 2**15


@dataclass(frozen=True)
class BaseFit:
    """The training rows and their fit.

    Attributes
    ----------
    rows : each is ``[1, x - shift]``, negated for the majority, so that
        ``rows @ theta`` is the margin. Those that expand worst come first.
    whitener : a matrix that makes the Hessian the identity; a stand-in for wide data.
    bound : limits how far the Hessian can change; None for many columns.
    stages : ever more exact, and more costly, models of the gradient.
    """

    rows: Matrix
    weight: Array | None
    theta: Array
    penalty: Array
    free: Array
    whitener: Array | Diagonal
    bound: Bound | None = None
    stages: tuple[Stage, ...] = ()

    def whiten(self, vectors: Array) -> Array:
        """Map rows or gradients to whitened coordinates."""
        if isinstance(self.whitener, Diagonal):
            return self.whitener.whiten(vectors)
        return vectors @ self.whitener

    def moved(self, step: Array) -> Array:
        """Return the parameters after each whitened step."""
        if isinstance(self.whitener, Diagonal):
            return self.theta + self.whitener.unwhiten(step)
        return self.theta + step @ self.whitener.T

    def longest_row(self) -> float:
        """Return about the greatest whitened length of a training row."""
        whitener = self.whitener
        scale = (
            whitener.scale
            if isinstance(whitener, Diagonal)
            else np.linalg.norm(whitener, axis=1)
        )
        return self.segment(slice(None)).reduce(
            lambda block: (abs(block.X) @ scale).max(initial=0), max
        )

    def gradient(self, thetas: Array, n_rows: int) -> Array:
        """Return the loss gradient of the first ``n_rows`` at many parameters."""
        least = max(256, len(self.theta) * (8 if sparse.issparse(self.rows) else 1))
        size = max(_SWEEP_BLOCK_VALUES // len(thetas), least)
        columns = np.ascontiguousarray(thetas.T)
        total = np.zeros(columns.shape)
        for start in range(0, n_rows, size):
            part = slice(start, min(start + size, n_rows))
            whole = part == slice(0, self.rows.shape[0])
            rows = self.rows if whole else self.rows[part]
            pull = rows @ columns
            np.exp(pull, out=pull)
            pull += 1
            weight = 1.0 if self.weight is None else self.weight[part, None]
            total -= rows.T @ np.divide(weight, pull, out=pull)
        return total.T

    def segment(self, part: slice, threads: Executor | None = None) -> LocalRows:
        """Return some of the rows for the block primitive."""
        rows = self.rows[part]
        weight = None if self.weight is None else self.weight[part]
        return LocalRows.of(Block(rows, weight=weight), threads)


def signed_rows(rows: Rows) -> tuple[Matrix, Array | None]:
    """Copy the rows of positive weight, in the form that ``BaseFit`` keeps."""
    pieces, weights = zip(*rows.reduce(_signed_block), strict=True)
    weight = np.concatenate(weights)
    return stack(list(pieces)), None if (weight == 1).all() else weight


def _signed_block(block: Block) -> list[tuple[Matrix, Array]]:
    if block.absent.size:
        block = block.take(np.flatnonzero(block.weights))
    signs = np.where(block.is_event, 1.0, -1.0)
    return [(scale_rows(with_ones(block.X), signs), block.weights)]


def prepare(rows: Rows, solution: Solution, penalty: Array, free: Array) -> BaseFit:
    """Keep the rows, and build the expansions that their size repays."""
    curvature = solution.point.curvature
    whitener: Array | Diagonal
    if isinstance(curvature, ConjugateGradients):
        whitener = curvature.preconditioner
    else:
        assert isinstance(curvature, Factor)
        whitener = curvature.whitener
    base = BaseFit(*signed_rows(rows), solution.theta, penalty, free, whitener)
    if isinstance(whitener, Diagonal) or not 0 < len(free) <= MAX_WIDTH:
        return base
    sizes = stage_sizes(base.rows.shape[0], len(free))
    if len(sizes) > 1:
        base = _worst_first(base, whitener, sizes[-1], rows.threads)
    return _with_stages(base, whitener, sizes, rows.threads)


def _worst_first(
    base: BaseFit, whitener: Array, count: int, threads: Executor | None
) -> BaseFit:
    """Swap the ``count`` most awkward rows to the front, in order."""
    everything = base.segment(slice(None), threads)
    ranks = everything.reduce(lambda block: [awkwardness(base.theta, whitener, block)])
    rank = -np.concatenate(ranks)
    worst = np.argpartition(rank, count)[:count]
    worst = worst[np.argsort(rank[worst])]
    displaced = np.setdiff1d(np.arange(count), worst, assume_unique=True)
    places = np.concatenate([np.arange(count), worst[worst >= count]])
    order = np.arange(len(rank))
    order[places] = np.concatenate([worst, displaced])
    rows = base.rows
    if sparse.issparse(rows):
        rows = rows[order]
    else:
        rows[places] = rows[order[places]]
    weight = None if base.weight is None else base.weight[order]
    return replace(base, rows=rows, weight=weight)


def _with_stages(
    base: BaseFit, whitener: Array, sizes: list[int], threads: Executor | None
) -> BaseFit:
    starts, ends = sizes or [0], [*sizes[1:], base.rows.shape[0]]
    matrices, wedge, stages = np.zeros(()), np.zeros(()), []
    for start, end in reversed(list(zip(starts, ends, strict=True))):
        segment = base.segment(slice(start, end), threads)
        more_matrices, more_wedge = expand(segment, base.theta, whitener, bool(sizes))
        matrices, wedge = more_matrices + matrices, more_wedge + wedge
        bound = Bound(matrices)
        if sizes:
            gradient, hessian = _exact_part(base, whitener, start)
            stages.append(Stage(start, gradient, hessian, pack_tensor(wedge), bound))
    return replace(base, bound=bound, stages=tuple(reversed(stages)))


def _exact_part(base: BaseFit, whitener: Array, n_rows: int) -> tuple[Array, Array]:
    def sums(block: Block) -> tuple[Array, Array]:
        _, slope, curvature = LogisticLoss().terms(block, -(block.X @ base.theta))
        white = block.X @ whitener
        return -slope @ white, (white.T * curvature) @ white

    return base.segment(slice(n_rows)).reduce(sums)
