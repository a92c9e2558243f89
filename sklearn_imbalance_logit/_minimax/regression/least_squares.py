"""The Gaussian linear Sample Minimax Predictor, which has a closed form.

With ``A`` the penalised Gram matrix, a row ``x`` has the influence ``v = inv(A) @ x``
and the leverage ``h = x @ v``. Adding it with residual ``r`` moves the fit by
``v * r / (1 + h)``, so the refit's density and its penalty are both Gaussian in ``r``.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data.blocks import Block
from ..._data.columns import locate
from ..._data.coordinates import Coordinates
from ..._data.rows import LocalRows
from ..._linalg.factor import Factor
from ..._linalg.matrices import dense, row_dots, shifted, stack
from ..._linalg.rank import independent, null_vectors
from ..._typing import Array, Matrix

_PILOT_ROWS = 64


class Predictive(NamedTuple):
    """SMP's mean, its deviation over the noise's, and the penalty left at the mean."""

    mean: Array
    inflation: Array
    penalty: Array


@dataclass(frozen=True)
class LeastSquares:
    """A ridge fit, on rows read as ``x - shift - center``.

    Attributes
    ----------
    level : the fitted value at the centre.
    inverse : of the slopes' penalised Gram matrix, without its redundant columns.
    null_directions : its columns span the directions in which nothing holds the slopes.
    base_leverage : the intercept's part of every leverage.
    share : ``alpha / (n + 1)``.
    """

    shift: Array | None
    center: Array
    level: float
    slopes: Array
    inverse: Array
    null_directions: Array
    base_leverage: float
    share: float

    @property
    def intercept(self) -> float:
        origin = self.center if self.shift is None else self.center + self.shift
        return self.level - origin @ self.slopes

    def predictive(self, X: Matrix) -> Predictive:
        """Return the predictive distribution of each row."""
        X = shifted(X, self.shift)
        influence = X @ self.inverse
        influence -= self.inverse @ self.center
        leverage = row_dots(X, influence) - influence @ self.center + self.base_leverage
        stiffness = 1 + self.share * row_dots(influence, influence)
        pull = self.share * (influence @ self.slopes)
        fitted = X @ self.slopes + (self.level - self.center @ self.slopes)
        inflation = (1 + leverage) / np.sqrt(stiffness)
        if self.null_directions.size:
            drift = X @ self.null_directions - self.center @ self.null_directions
            size = np.abs(self.null_directions)
            noise = 1e-7 * (abs(X) @ size + np.abs(self.center) @ size)
            inflation[(np.abs(drift) > noise).any(axis=1)] = np.inf
        penalty = self.share * (self.slopes @ self.slopes) - pull**2 / stiffness
        return Predictive(
            fitted - (1 + leverage) * pull / stiffness, inflation, penalty
        )


def fit_least_squares(
    rows: LocalRows, y: Array, alpha: float, intercept: bool
) -> tuple[LeastSquares, Array, float]:
    """Return the fit, its residuals, and the degrees of freedom that it takes."""
    shift = _choose_shift(rows) if intercept else None
    rows = rows.read_in(Coordinates(shift))
    weight = np.concatenate([block.weights for block in rows.blocks])
    gram = rows.reduce(lambda block: block.gram(block.weight))
    total, squares = gram[0, 0], gram.diagonal()[1:].copy()
    center, level = gram[0, 1:] * (intercept / total), weight @ y * (intercept / total)
    matrix = gram[1:, 1:] - np.outer(total * center, center)
    # What centring leaves of a constant column is rounding.
    constant = matrix.diagonal() <= 1e-13 * squares
    matrix[constant] = matrix[:, constant] = 0
    matrix.flat[:: len(matrix) + 1] += alpha
    inverse, null_directions = _invert(matrix)

    ends = np.cumsum([len(block) for block in rows.blocks])[:-1]
    targets = zip(rows.blocks, np.split(weight * (y - level), ends), strict=True)
    paired = [block.reweighted(target) for block, target in targets]
    moments = LocalRows(paired, rows.threads).read_in(rows.coordinates).reduce(_moments)
    slopes = inverse @ (moments[1:] - moments[0] * center)
    if null_directions.size:
        # Of all the exact fits, the shortest is the one that a vanishing ridge picks.
        slopes -= (
            null_directions @ np.linalg.lstsq(null_directions, slopes, rcond=None)[0]
        )

    theta = np.append(level - center @ slopes, slopes)
    residuals = y - np.concatenate(rows.reduce(lambda block: [block.scores(theta)]))
    # This is 2 tr(S) - tr(S @ S), with S the matrix that maps targets to fitted values.
    rank = intercept + len(slopes) - null_directions.shape[1]
    taken = rank - alpha**2 * np.vdot(inverse, inverse)
    share = alpha / (total + 1)
    fit = LeastSquares(
        shift, center, level, slopes, inverse, null_directions, intercept / total, share
    )
    return fit, residuals, taken


def _moments(block: Block) -> Array:
    return block.moments(block.weights)


def _choose_shift(rows: LocalRows) -> Array | None:
    stride = -(-rows.n_rows // _PILOT_ROWS)
    blocks = rows.blocks[:: -(-len(rows.blocks) // _PILOT_ROWS)]
    pilot = stack([block.raw[block.present(False)[::stride]] for block in blocks])
    return locate(dense(shifted(pilot, None)))[0] if pilot.shape[0] else None


def _invert(matrix: Array) -> tuple[Array, Array]:
    """Return the inverse on independent columns, and a basis of the null space."""
    columns = np.arange(len(matrix))
    factor = Factor(matrix, columns)
    null_directions = np.empty((len(matrix), 0))
    if factor.singular:
        factor = Factor(matrix, independent(matrix, columns))
        null_directions = null_vectors(
            matrix, factor.free, np.setdiff1d(columns, factor.free)
        )
    return factor.inverse(), null_directions
