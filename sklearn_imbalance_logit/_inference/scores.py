"""One pass that sums the products of the rows' gradients, class by class."""

from collections.abc import Callable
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

    @classmethod
    def of(cls, reduced: tuple, weights: Array) -> "ScoreSums":
        """Name what a pass of ``score_task`` has added up."""
        (products, totals, weighted, squared_weights), pieces, by_group = reduced
        subsample = Subsample.of(pieces) if pieces else None
        sums = products, totals, weighted, squared_weights, weights
        return cls(*sums, subsample, by_group or None)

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
    task, theta = score_task(fit, for_intervals), fit.solution.theta
    reduced = fit.data.rows.reduce(lambda block: task(block, block.scores(theta)))
    return ScoreSums.of(reduced, fit.data.totals)


def score_task(fit: Fit, for_intervals: bool) -> Callable[[Block, Array], tuple]:
    """Return what sums a block, given its scores, so that a pass can be shared."""
    data = fit.data
    sampler = Sampler.of(data.rows, fit.factor.whitener) if for_intervals else None
    return partial(_block_sums, fit.objective.loss, data.frequency, sampler)


def _block_sums(
    loss: Loss, frequency: bool, sampler: Sampler | None, block: Block, scores: Array
) -> tuple:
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
