"""A second sample, for profiles whose shape the first one leaves in doubt.

The first is drawn by influence at the optimum. In a column with a heavy tail a few rows
have nearly all of that, but may lose their curvature on the way to an interval's end.
The profile then rests on rows of which the sample has hardly any, and an end
can be out by more than is allowed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._data.blocks import Block
from ..._glm.fit import Fit
from ..._glm.losses import Loss
from ..._linalg.matrices import slices
from ..._linalg.precision import TINY
from ..._typing import Array
from ..subsample import Sampler, Subsample
from .nodes import TOLERANCE

# As a share of its distance, an end's error is about half that of the deviance.
_LARGEST_ERROR = 2 * TOLERANCE
# Drawn at this many times their shares, rows give a sum to within half of that.
_RATE = TOLERANCE**-2
_CACHED_VALUES = 2**16


def second_sample(
    fit: Fit, subsample: Subsample, terms: Array, ends: Array
) -> tuple[Array, Subsample]:
    """Return the terms that are in doubt, and a sample that will do for them.

    ``ends`` holds the moves in ``theta`` to each term's two ends, or zeros.
    """
    assert fit.solution is not None
    if not len(traced := np.flatnonzero(ends.any(axis=(1, 2)))):
        return traced, subsample
    ends, size = ends[traced], terms.shape[1]
    moves = _Moves(fit.objective.loss, fit.solution.theta, ends.reshape(-1, size))
    deviances, errors = (each.reshape(-1, 2) for each in moves.deviances(subsample))
    arms = np.abs(np.vecdot(ends, terms[traced, None]))
    errors *= arms / arms.mean(axis=1, keepdims=True)
    doubtful = ~(errors.max(axis=1) <= _LARGEST_ERROR)
    if doubtful.any():
        moves = replace(moves, changes=ends[doubtful].reshape(-1, size))
        rates = _RATE / deviances[doubtful].ravel()
        sampler = Sampler.of(fit.data.rows, fit.factor.whitener)
        pieces = fit.data.rows.reduce(partial(moves.draw, sampler, rates))
        subsample = Subsample.of(pieces)
    return traced[doubtful], subsample


@dataclass(frozen=True)
class _Moves:
    """Changes in the parameters from the optimum ``theta``, a row for each."""

    loss: Loss
    theta: Array
    changes: Array

    def _rises(self, block: Block) -> Iterator[tuple[slice, Array, Array]]:
        """For some moves, yield the rows' parts in the half deviance and in Wald's."""
        scores = block.scores(self.theta)
        value, slope, curvature = self.loss.cumulant(scores.copy())
        weights = block.weights * (self.loss.event_sign or ~block.is_event)
        for part in slices(len(self.changes), _CACHED_VALUES // (len(block) + 1) + 1):
            changes = block.transposed_scores(self.changes[part].T)
            rises = self.loss.cumulant(changes + scores)[0] - value - slope * changes
            both = np.array([rises, changes**2 * (curvature / 2)])
            exact, quadratic = np.where(weights > 0, both * weights, 0)
            yield part, exact, quadratic

    def deviances(self, subsample: Subsample) -> tuple[Array, Array]:
        """Return a sample's half deviance after each move, and its relative error.

        A profile is scaled by the sample's own Hessian, so only the difference counts.
        """
        expansion, totals, errors = subsample.expansion, [], []
        for _, exact, quadratic in self._rises(subsample.block):
            totals.append(exact @ expansion + TINY)
            exact /= totals[-1][:, None]
            exact -= quadratic / (quadratic @ expansion + TINY)[:, None]
            errors.append(np.sqrt(exact**2 @ (expansion * (expansion - 1))))
        return np.concatenate(totals), np.concatenate(errors)

    def draw(self, sampler: Sampler, rates: Array, block: Block) -> list[Subsample]:
        """Sample a block as before, and by each row's greatest part in any deviance."""
        least = np.zeros(len(block))
        for part, rises, _ in self._rises(block):
            least = np.fmax(least, np.fmax.reduce(rises * rates[part, None]))
        scores = block.scores(self.theta)
        curvature = self.loss.terms(block, scores.copy()).curvature
        return [sampler.draw(block, scores, curvature, least)]
