"""The deviance: how far an objective has risen from its optimum, at many points."""

from functools import cached_property, lru_cache, reduce

import numpy as np
from scipy import sparse

from ..._data.blocks import Block
from ..._data.rows import add
from ..._glm.losses import LogisticLoss, Loss
from ..._linalg.factor import Cholesky
from ..._linalg.matrices import product_slices, row_dots, scale_rows, slices, with_ones
from ..._linalg.precision import SUM_ROUNDING, THIRD_PRECISION
from ..._typing import Array, Matrix
from ..subsample import Subsample
from .outliers import OUTLIER_VARIANCE, Outliers

# Rows times points are evaluated in tiles that stay in the cache.
_TILE_VALUES, _TILE_ROWS = 2**16, 2**11
# Past this many columns, a Hessian for each point takes more memory than it is worth.
MOST_HESSIAN_WIDTH = 128


def signed_rows(loss: Loss, subsample: Subsample) -> tuple[Matrix, Array]:
    """Return ``[1, x]`` as the loss's cumulant sees it, and the rows' weights."""
    block, signs = subsample.block, np.where(subsample.block.is_event, -1.0, 1.0)
    index = np.arange(len(block)) if loss.event_sign else block.present(False)
    if sparse.issparse(block.raw):
        rows = scale_rows(with_ones(block.X[index]), signs[index])
        return rows, subsample.weights[index]
    rows = np.empty((len(index), block.raw.shape[1] + 1))
    rows[:, 0] = signs[index]
    for part in product_slices(*rows.shape):
        X = block.coordinates.apply(block.raw[index[part]])
        np.multiply(X, rows[part, :1], out=rows[part, 1:])
    return rows, subsample.weights[index]


class Tile:
    """Signed rows, with their weights and their scores at the optimum.

    ``absent`` marks, for each curve, the rows that do not count in it. If the rows are
    ``paired``, all the points' Gram matrices are one product. Factors have a row for
    each point.
    """

    def __init__(
        self, rows: Matrix, weights: Array, scores: Array, absent: Array, paired: bool
    ) -> None:
        self.rows, self.columns, self.paired = rows, rows.T, paired
        self.weights, self.scores = weights, scores
        self.absent = absent.T.copy() if absent.any() else None

    def changes(self, points: Array) -> Array:
        if isinstance(self.rows, np.ndarray):
            return points @ self.columns
        # SciPy would transpose the sparse rows on each call.
        return (self.rows @ points.T).T

    def moved(self, curves: Array, points: Array) -> Array:
        """Return the rows' scores at a point of each curve."""
        scores = self.changes(points)
        scores += self.scores
        if self.absent is not None:
            np.copyto(scores, -np.inf, where=self.absent[curves])
        return scores

    def moments(self, factors: Array) -> Array:
        factors = factors * self.weights
        if isinstance(self.rows, np.ndarray):
            return factors @ self.rows
        return (self.columns @ factors.T).T

    @cached_property
    def pairs(self) -> Array:
        """The product of each pair of columns, in the order of ``_triangle``."""
        columns, end = np.ascontiguousarray(self.columns), 0
        pairs = np.empty((len(_triangle(len(columns))[0]), len(self.rows)))
        for first, column in enumerate(columns):
            part = slice(end, end := end + len(columns) - first)
            np.multiply(column, columns[first:], out=pairs[part])
        return pairs

    def grams(self, factors: Array) -> Array:
        factors = factors * self.weights
        if self.paired:
            return (factors @ self.pairs.T).take(_triangle(self.rows.shape[1])[2], 1)
        return np.array([Block(self.rows).gram(each)[1:, 1:] for each in factors])

    def forms(self, matrices: Array) -> Array:
        """Return ``x @ matrix @ x`` for each symmetric matrix and row."""
        if self.paired:
            first, second, _ = _triangle(self.rows.shape[1])
            return (matrices[:, first, second] * (1 + (first < second))) @ self.pairs
        return np.array([row_dots(self.rows, self.rows @ each) for each in matrices])


@lru_cache(maxsize=4)
def _triangle(width: int) -> tuple[Array, Array, Array]:
    """Return an upper triangle's rows and columns, and each entry's place in it."""
    first, second = np.triu_indices(width)
    places = np.empty((width, width), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places


def _whiten(rows: Matrix, whitener: Array, *columns: Array) -> list[Array]:
    """Whiten any dense rows in place. Return the outliers with their columns."""
    found = []
    for part in product_slices(*rows.shape):
        white = rows[part] @ whitener
        if isinstance(rows, np.ndarray):
            rows[part, : white.shape[1]] = white
        outlying = row_dots(white, white) > OUTLIER_VARIANCE
        found.append([white[outlying], *(each[part][outlying] for each in columns)])
    return list(map(np.concatenate, zip(*found, strict=True)))


class Deviance:
    """Half the deviance at ``theta + whitener @ point``.

    The signed ``rows`` have their optimum at ``theta``. They may be a subsample, so
    their value and gradient there are taken away. Dense ones are whitened in place.
    ``information`` is a ridge's Hessian.

    With ``absent``, the last rows are separated instead, and have a loss of zero at
    their own optimum. It marks the curves in which each of them does not count.
    """

    # Up to this many products of pairs of columns, all the Hessians are one product.
    most_pairs = 2**20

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
        self.loss, self.n_rows, self.width = loss, len(weights), whitener.shape[1]
        self.quadratic = None
        if np.any(information):
            self.quadratic = whitener.T @ np.asarray(information) @ whitener
        absent = np.empty((0, 0), dtype=bool) if absent is None else absent
        self.separated, n_fitted = len(absent) > 0, self.n_rows - len(absent)
        scores, fitted = rows @ theta, weights * (np.arange(self.n_rows) < n_fitted)
        value, slope, _ = loss.cumulant(np.where(fitted > 0, scores, 0))
        self.level, self.tilt = value @ fitted, (slope * fitted) @ rows @ whitener
        absent = np.vstack([np.zeros((n_fitted, absent.shape[1]), dtype=bool), absent])
        self.paired = self.n_rows * self.width**2 / 2 <= self.most_pairs
        # Whitening would fill many sparse rows. Each point is mapped back instead.
        self.whitener = whitener if sparse.issparse(rows) and not self.paired else None
        if sparse.issparse(rows) and self.paired:
            rows = rows.toarray()
        outliers = Outliers(*_whiten(rows, whitener, weights, scores))
        self.outliers = outliers if len(outliers.rows) else None
        rows = rows[:, : self.width] if self.whitener is None else rows
        self.tiles = [
            Tile(rows[part], weights[part], scores[part], absent[part], self.paired)
            for part in slices(self.n_rows, _TILE_ROWS)
        ]

    @cached_property
    def hessian_period(self) -> float:
        """The number of iterations that cost about as much as a Hessian."""
        if self.width > MOST_HESSIAN_WIDTH:
            return np.inf
        # BFGS would never learn how little curvature there is away from an outlier, nor
        # keep its digits beside a direction in which there is none.
        if self.separated or (self.outliers is not None and self.outliers.mislead_bfgs):
            return 1
        return 1 if self.paired else max(6, self.width // 8)

    def batches(self, n_points: int) -> list[slice]:
        """Cut some points into as many as go with one tile."""
        # A sparse product gains nothing from more points, which take memory.
        size = _TILE_VALUES if self.whitener is None else _TILE_VALUES // 4
        return slices(n_points, size // min(self.n_rows, _TILE_ROWS))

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
        moves = self.unwhitened(points)
        for part in self.batches(len(points)):
            values[part], first, second = self._sums(
                curves[part], moves[part], with_hessians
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
            value, slope, curvature = self.loss.cumulant(tile.moved(curves, points))
            hessians = tile.grams(curvature) if with_hessians else 0.0
            return value @ tile.weights, tile.moments(slope), hessians

        return reduce(add, map(sums, self.tiles))

    @cached_property
    def inverse_hessian(self) -> Array:
        """The inverse of the Hessian at the optimum."""
        return np.eye(self.width)


class FirthDeviance(Deviance):
    """A deviance under Jeffreys' prior, with the stand-in Hessian that its fit has."""

    # Every evaluation needs a Hessian, which repays more memory.
    most_pairs = 2**23

    def __init__(
        self, rows: Matrix, weights: Array, theta: Array, whitener: Array
    ) -> None:
        super().__init__(LogisticLoss(), rows, weights, theta, whitener)
        origin = np.zeros((1, self.width))
        values, gradients, _ = self.evaluate(np.zeros(1, int), origin, False)
        self.level, self.tilt = self.level + values[0], self.tilt + gradients[0]

    @cached_property
    def hessian_period(self) -> float:
        return max(super().hessian_period, 8)

    def _sums(self, curves: Array, points: Array, with_hessians: bool) -> tuple:
        parts = [
            (tile, *self.loss.cumulant(tile.moved(curves, points)))
            for tile in self.tiles
        ]
        hessians = reduce(add, (tile.grams(curvature) for tile, *_, curvature in parts))
        information = self._whitened(hessians) * (1 + SUM_ROUNDING * np.eye(self.width))
        signs, log_determinants = np.linalg.slogdet(information)
        values = np.where(signs > 0, -log_determinants / 2, np.inf)
        information[~np.isfinite(values)] = np.eye(self.width)
        inverses, gradients = np.linalg.inv(information), np.zeros(points.shape)
        if self.whitener is not None:
            inverses = self.whitener @ inverses @ self.whitener.T
        for tile, value, slope, curvature in parts:
            leverage = np.abs(curvature * tile.forms(inverses))
            values += value @ tile.weights
            gradients += tile.moments(slope + leverage * (slope - 0.5))
            if with_hessians:
                hessians += tile.grams(leverage * curvature)
        return values, gradients, hessians

    @cached_property
    def inverse_hessian(self) -> Array:
        steps, everyone = THIRD_PRECISION * np.eye(self.width), np.arange(self.width)
        hessian = self.evaluate(everyone, steps, False)[1] / THIRD_PRECISION
        return Cholesky((hessian + hessian.T) / 2, everyone).inverse()
