"""One pass that sums the products of the rows' gradients, class by class."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.groups import GroupSums
from .._glm.fit import Fit
from .._glm.losses import Loss
from .._typing import Array
from .subsample import Sampler, Subsample


@dataclass(frozen=True)
class ScoreSums:
    """Sums of ``score``, a row's part in the gradient. The majority's come first.

    A frequency weight counts once in a product, and a sampling weight twice.

    Attributes
    ----------
    products, totals : of ``outer(score, score)``, and of ``score``.
    weighted, squared_weights : of ``score * weight``, and of ``weight**2``.
    weights : each class's weight.
    subsample, by_group : None unless intervals were asked for, and groups given.
    """

    products: Array
    totals: Array
    weighted: Array
    squared_weights: Array
    weights: Array
    subsample: Subsample | None
    by_group: tuple[GroupSums, GroupSums] | None

    def centered(self, label: int) -> Array:
        """Return a class's meat, with its number of rows taken as fixed."""
        mean = self.totals[label] / self.weights[label]
        half = self.weighted[label] - self.squared_weights[label] * mean / 2
        cross = half[:, None] * mean
        return self.products[label] - cross - cross.T


def squared_residuals(block: Block, residuals: Array, frequency: bool) -> Array:
    """Return each row's factor in a meat, from its weighted residual."""
    squares = residuals**2
    if frequency and block.weight is not None:
        squares /= np.where(block.weight > 0, block.weight, 1)
    return squares


def sum_scores(fit: Fit, for_intervals: bool) -> ScoreSums:
    """Sum the scores of the rows that determine a fit."""
    assert fit.solution is not None
    data = fit.data
    sampler = Sampler.of(data.rows, fit.factor.whitener) if for_intervals else None
    task = partial(
        _block_sums, fit.objective.loss, fit.solution.theta, data.frequency, sampler
    )
    sums, pieces, by_group = data.rows.reduce(task)
    products, totals, weighted, squared_weights = sums
    subsample = Subsample.of(pieces) if pieces else None
    return ScoreSums(
        products,
        totals,
        weighted,
        squared_weights,
        data.totals,
        subsample,
        by_group or None,
    )


def _block_sums(
    loss: Loss, theta: Array, frequency: bool, sampler: Sampler | None, block: Block
) -> tuple:
    scores = block.scores(theta)
    scores[block.absent] = 0
    terms = loss.terms(block, scores.copy())
    residuals = loss.residuals(block, terms)
    squares = squared_residuals(block, residuals, frequency)
    pieces = []
    if sampler is not None:
        pieces = [sampler.draw(block, scores, (terms.curvature + squares) / 2)]
    events, index = block.take(block.events), block.events
    of_events = events, events.weights, residuals[index], squares[index]
    weights = block.weights.copy()
    weights[index] = residuals[index] = squares[index] = 0
    classes = (block, weights, residuals, squares), of_events
    sums = zip(*(_class_sums(*each, frequency) for each in classes), strict=True)
    grouped = sampler is not None and block.groups is not None
    by_group = tuple(GroupSums.of(*each[:3]) for each in classes) if grouped else ()
    return tuple(map(np.array, sums)), pieces, by_group


def _class_sums(
    block: Block, weights: Array, residuals: Array, squares: Array, frequency: bool
) -> tuple:
    total = block.moments(residuals)
    if frequency or block.weight is None:
        return block.gram(squares), total, total, weights.sum()
    weighted = block.moments(residuals * weights)
    return block.gram(squares), total, weighted, weights @ weights
