"""How far an objective has risen from its optimum, at many points at once."""

import sys
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from .._data.rows import add
from .._glm.losses import Loss
from .._glm.refits.walls import WALL_VARIANCE, Walls
from .._linalg.matrices import row_dots, scale_rows, slices, with_ones
from .._linalg.precision import SINGLE_EPS
from .._typing import Array, Matrix
from .subsample import Subsample
from .tiles import Sheet, Tile

# Rows times points are evaluated in tiles that stay in the cache.
_TILE_VALUES, _TILE_ROWS = 2**15, 2**11
# BLAS is slow at the Gram matrices of so few columns, so they repay more pairs.
_NARROW = 16
# Past this many columns, a Hessian for each point takes more memory than it is worth.
MOST_HESSIAN_WIDTH = 128
# Rounding of the half deviance that is well under any fall which the tracing heeds.
_HARMLESS_NOISE = 2e-5
# On fewer values, single precision saves too little time to be worth any noise.
_FEWEST_SINGLE_VALUES = 2**15


def signed_rows(loss: Loss, subsample: Subsample) -> tuple[Matrix, Array]:
    """Return ``[1, x]`` as the loss's cumulant sees it, and the rows' weights."""
    block, signs = subsample.block, np.where(subsample.block.is_event, -1.0, 1.0)
    index = np.arange(len(block)) if loss.event_sign else block.present(False)
    if sparse.issparse(block.raw):
        rows = scale_rows(with_ones(block.X[index]), signs[index])
        return rows, subsample.weights[index]
    rows = np.empty((len(index), block.raw.shape[1] + 1))
    rows[:, 0] = signs[index]
    for part in slices(len(index), _TILE_ROWS):
        X = block.coordinates.apply(block.raw[index[part]])
        np.multiply(X, rows[part, :1], out=rows[part, 1:])
    return rows, subsample.weights[index]


def _merged(sheet: Sheet, whitener: Array) -> Sheet:
    """Merge equal rows, which have equal scores in any direction, if there are many."""
    direction = whitener @ np.sin(np.arange(1, whitener.shape[1] + 1))
    keys = sheet.scores + sheet.rows @ direction
    if np.count_nonzero(np.diff(np.sort(keys))) + 1 >= 0.9 * len(keys):
        return sheet
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    return sheet.take(first)._replace(weights=np.bincount(copies, sheet.weights))


class Deviance:
    """Half the deviance at ``theta + whitener @ point``.

    The signed ``rows`` have their optimum at ``theta``. They may be a subsample, so
    their value and gradient there are taken away. ``information`` is a ridge's Hessian.

    With ``absent``, the last rows are separated instead, and have a loss of zero at
    their own optimum. It marks the curves in which each of them does not count.
    """

    # Up to this many products of pairs of columns, all the Hessians are one product.
    most_pairs = 2**18
    needs_double = False

    def __init__(
        self,
        loss: Loss,
        rows: Matrix,
        weights: Array,
        theta: Array,
        whitener: Array,
        information: Array | float = 0.0,
        absent: Array | None = None,
    ) -> None:
        self.loss, self.width = loss, whitener.shape[1]
        self.quadratic = (
            whitener.T @ np.asarray(information) @ whitener
            if np.any(information)
            else None
        )
        absent = np.empty((0, 0), dtype=bool) if absent is None else absent
        self.separated = len(absent) > 0
        n_fitted, scores = len(weights) - len(absent), rows @ theta
        value, slope, resting = np.zeros((3, len(scores)))
        value[:n_fitted], slope[:n_fitted], resting[:n_fitted] = loss.cumulant(
            scores[:n_fitted].copy()
        )
        self.level, self.tilt = value @ weights, (slope * weights) @ rows @ whitener
        marks = np.vstack([np.zeros((n_fitted, absent.shape[1]), dtype=bool), absent])
        sheet = _merged(Sheet(rows, weights, scores, resting, marks), whitener)
        self.n_rows = len(sheet.weights)
        most_pairs = self.most_pairs * (4 if self.width <= _NARROW else 1)
        self.paired = self.n_rows * self.width**2 / 2 <= most_pairs
        # Rows are whitened once, unless that would fill many sparse ones. Each point
        # is then mapped back instead.
        self.whitener = whitener if sparse.issparse(rows) and not self.paired else None
        noise = SINGLE_EPS * np.sqrt(self.level * sheet.weights.max())
        # Separated rows let points go so far out that single precision would blur them.
        single = (
            self.n_rows * self.width > _FEWEST_SINGLE_VALUES
            and noise < _HARMLESS_NOISE
            and not (self.needs_double or self.separated or self.whitener is not None)
        )
        self.tiles, self.walls = self._cut(sheet, whitener, single)

    def _cut(
        self, sheet: Sheet, whitener: Array, single: bool
    ) -> tuple[list[Tile], Walls | None]:
        """Return tiles and any walls, which always keep double precision."""
        tiles, far = [], []
        # Without pairs, each point's Hessian takes several calls for each tile.
        each_alone = not self.paired and self.width <= MOST_HESSIAN_WIDTH
        for part in slices(self.n_rows, _TILE_ROWS * (4 if each_alone else 1)):
            piece = sheet.take(part)
            white = piece._replace(rows=piece.rows @ whitener)
            is_wall = row_dots(white.rows, white.rows) > WALL_VARIANCE
            if is_wall.any():
                far.append(white.take(is_wall))
                white = white.take(~is_wall) if single else white
            piece = white if self.whitener is None else piece
            tiles.append(Tile(piece, np.float32 if single else np.float64, self.paired))
        if not far:
            return tiles, None
        walls = Sheet(*map(np.concatenate, zip(*far, strict=True)))
        if single:
            tiles.append(Tile(walls, np.float64, self.paired))
        return tiles, Walls(*walls[:3])

    @cached_property
    def hessian_period(self) -> int:
        """The number of iterations that cost about as much as a Hessian."""
        if self.width > MOST_HESSIAN_WIDTH:
            return sys.maxsize
        # BFGS would never learn how little curvature there is away from a wall, nor
        # keep its digits beside a direction in which there is none.
        misled = self.separated or (self.walls is not None and self.walls.mislead_bfgs)
        if self.paired or misled:
            return 1
        return max(6, self.width // 8)

    def batches(self, n_points: int) -> list[slice]:
        """Cut some points into as many as go with one tile."""
        size = _TILE_VALUES // min(self.n_rows, _TILE_ROWS)
        # A product with wide rows needs more points to repay reading them.
        return slices(n_points, max(size, min(self.width // 2, 64)))

    def unwhitened(self, points: Array) -> Array:
        """Return points in the coordinates of the tiles."""
        return points if self.whitener is None else points @ self.whitener.T

    def _whitened(self, derivatives: Array) -> Array:
        if self.whitener is None:
            return derivatives
        half = derivatives @ self.whitener
        return half if half.ndim == 2 else self.whitener.T @ half

    def evaluate(
        self, curves: Array, points: Array, with_hessians: bool
    ) -> tuple[Array, Array, Array | None]:
        """Return the values, the gradients and, if asked, the Hessians."""
        values, gradients = np.empty(len(points)), np.empty(points.shape)
        hessians = np.empty((*points.shape, self.width)) if with_hessians else None
        for part in self.batches(len(points)):
            values[part], first, second = self._sums(
                curves[part], self.unwhitened(points[part]), with_hessians
            )
            gradients[part] = self._whitened(first)
            if hessians is not None:
                hessians[part] = self._whitened(second)
        values -= points @ self.tilt + self.level
        gradients -= self.tilt
        if self.quadratic is not None:
            values += row_dots(points, points @ self.quadratic) / 2
            gradients += points @ self.quadratic
            hessians = None if hessians is None else hessians + self.quadratic
        return values, gradients, hessians

    def _sums(self, curves: Array, points: Array, with_hessians: bool) -> tuple:
        def sums(tile: Tile) -> tuple:
            value, slope, curvature = tile.derivatives(self.loss, curves, points)
            hessians = tile.rough_grams(curvature) if with_hessians else 0.0
            return value @ tile.exact_weights, tile.moments(slope), hessians

        return reduce(add, map(sums, self.tiles))

    def inverse_hessian(self) -> Array:
        """Return the inverse of the Hessian at the optimum."""
        return np.eye(self.width)
