"""What a pilot fit says of each term's prior variance, and of pairs of variables."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._glm.losses import LogisticLoss
from .._glm.newton import Control
from .._glm.objective import Objective
from .._glm.penalties import ridge
from .._glm.start import solve
from .._linalg.factor import Cholesky
from .._typing import Array
from .design import row_products

# So many pairs are scored exactly, and at most so many are kept.
_SHORTLIST, _MOST_PAIRS = 20, 10
# A pair's log Bayes factor must pass this share of the log of the number of pairs. It
# was chosen with the constants of the curves.
_EVIDENCE = 0.6
# The pilot's prior variance for every slope, which was chosen with them too.
_PILOT_VARIANCE = 0.5
# A last Newton step squares this error.
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Pilot:
    """A ridge fit, on the scale on which the weight that leaves with an event is 1.

    Attributes
    ----------
    whitener : of the penalised Hessian.
    """

    block: Block
    theta: Array
    residuals: Array
    curvatures: Array
    whitener: Array

    @classmethod
    def of(cls, block: Block, data: Dataset) -> "Pilot":
        """Fit the data of one block."""
        unit = data.unit_weights[1]
        penalty = ridge(data, unit / _PILOT_VARIANCE)
        objective = Objective(data.rows, LogisticLoss(), penalty, data.candidates)
        solution = solve(data, objective, Control(_TOLERANCE, 100, unit**0.5))
        _, residuals, curvatures = LogisticLoss().terms(
            block, block.scores(solution.theta)
        )
        whitener = Cholesky(
            (block.gram(curvatures) + penalty.matrix) / unit, data.candidates
        ).whitener
        return cls(
            block,
            solution.theta,
            residuals / unit,
            curvatures / unit,
            whitener,
        )

    def relative_variances(self, terms: list[slice], steadiness: float) -> list[float]:
        """Return one step of MacKay's (1992) update for each term, drawn towards 1."""
        determined = 1 - np.square(self.whitener[1:]).sum(axis=1) / _PILOT_VARIANCE
        squares = self.theta[1:] ** 2 / _PILOT_VARIANCE
        return [_updated(squares[term], determined[term], steadiness) for term in terms]


def _updated(squares: Array, determined: Array, steadiness: float) -> float:
    return float((squares.sum() + steadiness) / (determined.sum() + steadiness))


def choose_pairs(
    pilot: Pilot, bases: list[Array], size: float, steadiness: float
) -> Iterator[tuple[int, int, float]]:
    """Yield pairs of bases whose products raise the marginal likelihood enough.

    That gain comes from one Newton step, in which the other terms move too. Each pair
    comes with its relative prior variance, which starts at ``size``.
    """
    if len(bases) < 2:
        return
    variance, found = size * _PILOT_VARIANCE, []
    for first, second in _shortlist(pilot, bases, variance):
        products = row_products(bases[first], bases[second])
        weighted = pilot.curvatures[:, None] * products
        shared = pilot.whitener.T @ pilot.block.moments(weighted)
        information, vectors = np.linalg.eigh(products.T @ weighted - shared.T @ shared)
        scores = np.square(pilot.residuals @ products @ vectors)
        information = np.maximum(information, 0) * variance
        gain = _gains(scores * variance, information).sum()
        update = _updated(
            scores * variance / (1 + information) ** 2,
            information / (1 + information),
            steadiness,
        )
        found.append((-round(gain, 6), first, second, size * update))
    least = _EVIDENCE * np.log(len(bases) * (len(bases) - 1) / 2 + 1)
    for loss, first, second, scale in sorted(found)[:_MOST_PAIRS]:
        if -loss > least:
            yield first, second, scale


def _gains(scores: Array, information: Array) -> Array:
    """Return independent slopes' log Bayes factors, in their priors' units."""
    return (scores / (1 + information) - np.log1p(information)) / 2


def _shortlist(pilot: Pilot, bases: list[Array], variance: float) -> list[list[int]]:
    """Rank all the pairs at once, as if their columns were uncorrelated."""
    columns = np.hstack(bases)
    scores = variance * np.square((columns.T * pilot.residuals) @ columns)
    squares = np.square(columns) * np.sqrt(pilot.curvatures)[:, None]
    gains = _gains(scores, variance * squares.T @ squares)
    starts = np.cumsum([0, *(each.shape[1] for each in bases[:-1])])
    gains = np.add.reduceat(np.add.reduceat(gains, starts, axis=0), starts, axis=1)
    pairs = np.transpose(np.triu_indices(len(bases), 1))
    return pairs[
        np.argsort(-gains[*pairs.T].round(6), kind="stable")[:_SHORTLIST]
    ].tolist()
