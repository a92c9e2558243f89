"""Leave out single rows, with a factor of the Hessian (Rad and Maleki, 2020).

A row has the score ``eta``, the probability ``p`` and the variance ``q = x' inv(H) x``,
where ``H`` is the penalised Hessian. One Newton step from the full fit gives them
without the row: ``q' = q / (1 - p (1 - p) q)`` and ``eta' = eta + (p - y) q'``. The
events with the longest steps are then corrected to third order.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.rows import Rows
from .._linalg.precision import HALF_PRECISION, TINY
from .._typing import Array
from .quadratic import Leaving, Quadratic
from .third_order import MOST_STEPS, derivatives_along, longest, stretch


@dataclass(frozen=True)
class RowSteps:
    """``inv(H) = whitener @ whitener.T``, and the events that are to be corrected.

    Rows have no names, so those events are known by their sorted ``keys``. ``along``
    holds two derivatives of the whole loss along each one's ``inv(H) @ x``.
    """

    whitener: Array
    keys: Array
    along: Array

    def leave(self, block: Block, leaving: Leaving) -> tuple[Array, Array]:
        """Return the change in each row's score, and its variance."""
        within = block.variances(self.whitener)
        variances = within / _kept(leaving.curvature, within)
        change = leaving.residual * variances
        if len(self.keys):
            events = block.present(True)
            found, place = self._find(_keys(leaving.scores[events], within[events]))
            some = events[found]
            own = Leaving(*(each[some] for each in leaving))
            length, left = _stretch(own, within[some], self.along[:, place[found]])
            change[some] *= length
            variances[some] /= left
        return change, variances

    def _find(self, keys: Array) -> tuple[Array, Array]:
        place = np.searchsorted((self.keys[1:] + self.keys[:-1]) / 2, keys)
        return np.abs(keys - self.keys[place]) < HALF_PRECISION * (1 + abs(keys)), place


def _kept(curvature: Array, variances: Array) -> Array:
    """Return 1 less each leverage, which stays above zero."""
    return np.maximum(1 - curvature * variances, HALF_PRECISION)


def _keys(scores: Array, variances: Array) -> Array:
    return scores + np.log(variances + TINY)


def _stretch(own: Leaving, variances: Array, along: Array) -> tuple[Array, Array]:
    """Take each row's own part out of the derivatives, and scale them to its step."""
    kept = _kept(own.curvature, variances)
    second = np.maximum(along[0] - own.curvature * variances**2, TINY)
    third = along[1] + own.curvature * np.tanh(own.scores / 2) * variances**3
    return stretch(second / (variances * kept), third / second * own.residual / kept)


def row_steps(rows: Rows, events: Rows, fit: Quadratic, whitener: Array) -> RowSteps:
    """Make a pass over ``events``, and one over ``rows`` if any is to be corrected.

    ``events`` are any of the rows that include all the events.
    """
    found = events.reduce(partial(_candidates, fit, whitener))
    sizes, turns, keys, white = map(np.concatenate, zip(*found, strict=True))
    some = longest(sizes, turns)
    if not len(some):
        return RowSteps(whitener, np.empty(0), np.empty((2, 0)))
    some = some[np.unique(keys[some], return_index=True)[1]]
    along = rows.reduce(
        partial(derivatives_along, fit.origin, whitener @ white[some].T)
    )
    return RowSteps(whitener, keys[some], along)


def _candidates(
    fit: Quadratic, whitener: Array, block: Block
) -> list[tuple[Array, ...]]:
    """Return enough of a block's events to choose from.

    Each has its step's size, its turns at leaving, its key and its whitened row.
    """
    block = block.take(block.present(True))
    scores, residual, curvature = fit.leaving(block)
    variances = block.variances(whitener)
    sizes = -residual * variances / _kept(curvature, variances)
    order, turns = (-sizes).argsort(), block.turns
    some = order[: turns[order].cumsum().searchsorted(MOST_STEPS + 1) + 1]
    white = Block(block.X[some]).scores(whitener)
    return [(sizes[some], turns[some], _keys(scores, variances)[some], white)]
