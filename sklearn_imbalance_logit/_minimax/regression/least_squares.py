"""The Gaussian linear Sample Minimax Predictor, which has a closed form.

With ``A`` the penalised Gram matrix, a row ``x`` has the influence ``v = inv(A) @ x``
and the leverage ``h = x @ v``. Adding it with residual ``r`` moves the fit by
``v * r / (1 + h)``, so the refit's density and its penalty are both Gaussian in ``r``.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data.basis import SUSPECT, find_basis, well_conditioned
from ..._data.blocks import Block
from ..._data.coordinates import Coordinates
from ..._data.dataset import Dataset, class_totals, describe
from ..._data.rows import LocalRows
from ..._glm.penalties import ridge
from ..._linalg.factor import Cholesky
from ..._linalg.matrices import row_dots, with_ones
from ..._linalg.rank import independent, null_components, null_vectors, without
from ..._typing import Array, Matrix


class Predictive(NamedTuple):
    """SMP's mean, its deviation over the noise's, and the penalty left at the mean."""

    mean: Array
    inflation: Array
    penalty: Array


@dataclass(frozen=True)
class LeastSquares:
    """A ridge fit ``theta``, on rows read in some coordinates.

    Attributes
    ----------
    inverse : of the penalised Gram matrix; zero at the coordinates that are held.
    null_directions : its columns span the directions in which nothing holds the fit.
    penalty_share : ``alpha / (n + 1)``.
    """

    coordinates: Coordinates
    theta: Array
    inverse: Array
    null_directions: Array
    penalty_share: float

    def predictive(self, X: Matrix) -> Predictive:
        """Return the predictive distribution of each row."""
        block = Block(X, coordinates=self.coordinates)
        mean, influence = block.scores(self.theta), block.X @ self.inverse[1:, 1:]
        influence += self.inverse[0, 1:]
        leverage = row_dots(block.X, influence) + block.scores(self.inverse[0])
        inflation, penalty = 1 + leverage, np.zeros(len(mean))
        if self.penalty_share:
            # The penalty is on the slopes of the raw columns.
            mixing, share = self.coordinates.mixing, self.penalty_share
            if mixing is not None:
                influence = influence @ mixing[1:, 1:].T
            slopes = self.coordinates.unmixed(self.theta)[1:]
            slope = share * (influence @ slopes)
            curvature = 1 + share * row_dots(influence, influence)
            mean -= inflation * (slope / curvature)
            inflation /= np.sqrt(curvature)
            penalty = share * (slopes @ slopes) - slope**2 / curvature
        if self.null_directions.size:
            outside = null_components(with_ones(block.X), self.null_directions)
            inflation[outside.any(axis=1)] = np.inf
        return Predictive(mean, inflation, penalty)


class Regression(NamedTuple):
    """A fit, its residuals, the degrees of freedom it takes, and doubtful columns."""

    fit: LeastSquares
    residuals: Array
    degrees_of_freedom: float
    doubtful: Array


def fit_least_squares(
    rows: LocalRows, y: Array, alpha: float, intercept: bool
) -> Regression:
    """Fit a ridge, or at ``alpha=0`` the shortest of the least-squares fits."""
    data = describe(rows, *rows.reduce(class_totals), center=intercept)
    free = data.candidates[0 if intercept else 1 :]
    gram, factor = _factored(data, alpha, free)
    null, doubtful = np.empty((len(gram), 0)), free[:0]
    if factor.pivot < SUSPECT and alpha:
        data = well_conditioned(data, free)
        gram, factor = _factored(data, alpha, free)
    elif factor.pivot < SUSPECT:
        basis = find_basis(data, free)
        data, null, doubtful = basis.data, basis.null, basis.doubtful
        gram, factor = _factored(data, alpha, basis.kept)
        if factor.singular or len(basis.aliased) > null.shape[1]:
            # The data were too wide for a basis, so the Gram matrix alone decides.
            factor = Cholesky(gram, independent(gram, free))
            null = null_vectors(gram, factor.free, without(free, factor.free))
    coordinates = data.rows.coordinates
    theta, residuals = _solve(rows, coordinates, y, factor, intercept)
    if null.size:
        # Of all the exact fits, the shortest is the one that a vanishing ridge picks.
        free_slopes, slopes = (coordinates.unmixed(each)[1:] for each in (null, theta))
        theta -= null @ np.linalg.lstsq(free_slopes, slopes)[0]
    inverse = factor.inverse()
    # This is 2 tr(S) - tr(S @ S), with S the matrix that maps targets to fitted values.
    raw = coordinates.unmixed(coordinates.unmixed(inverse).T)[1:, 1:]
    taken = len(factor.free) - alpha**2 * np.einsum("ij,ij->", raw, raw)
    share = alpha / (data.totals.sum() + 1)
    fit = LeastSquares(coordinates, theta, inverse, null, float(share))
    return Regression(fit, residuals, taken, doubtful[doubtful > 0] - 1)


def _factored(data: Dataset, alpha: float, free: Array) -> tuple[Array, Cholesky]:
    gram = data.rows.reduce(lambda block: block.gram(block.weight))
    gram += ridge(data, alpha).matrix
    return gram, Cholesky(gram, free)


def _solve(
    rows: LocalRows,
    coordinates: Coordinates,
    y: Array,
    factor: Cholesky,
    intercept: bool,
) -> tuple[Array, Array]:
    """Return the parameters and the residuals."""
    # Measured from one of its values, a target far from zero keeps its digits.
    weight = np.concatenate([block.weights for block in rows.blocks])
    level = y[weight.argmax()] if intercept else 0.0
    ends = np.cumsum([len(block) for block in rows.blocks])[:-1]

    def moments(block: Block, targets: Array) -> Array:
        return block.opened(coordinates).moments(targets)

    each = rows.threads if len(ends) else map
    parts = each(moments, rows.blocks, np.split(weight * (y - level), ends))
    theta = factor.solve(np.sum(list(parts), axis=0))
    theta[0] += level
    fitted = rows.read_in(coordinates).reduce(lambda block: [block.scores(theta)])
    return theta, y - np.concatenate(fitted)
