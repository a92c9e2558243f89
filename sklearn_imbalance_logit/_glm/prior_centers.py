"""Where to centre the weak prior of a diverging term that must cancel another term.

Say that one column is the sum of two others, but for an odd row. That row alone sets a
diverging direction, and the other slopes may put it at a score of hundreds. A prior
around zero would leave it there: on one real set, that doubles the training loss.
"""

from functools import partial

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._data.rows import Rows
from .._linalg.factor import Cholesky
from .._linalg.matrices import beside, greatest, least, product_slices, with_ones
from .._linalg.precision import HALF_PRECISION
from .._linalg.rank import null_components
from .._typing import Array, Matrix
from .penalties import WEAK_PRIOR_DEVIATION
from .separation import Separation

# A majority row that the prior leaves at this score is one that it cannot fit.
_WRONG = 2 * WEAK_PRIOR_DEVIATION
# Beyond this score a row's class is as good as certain.
_CERTAIN = -np.log(HALF_PRECISION)


def recenter(
    separation: Separation, rows: Rows, theta: Array, usual: float
) -> tuple[Array, Array]:
    """Mark the directions in which most of the separated ``rows`` have wild scores.

    Also return ``theta``, moved along those so that such rows score about ``usual``.
    """
    overlap, directions = separation.overlap, separation.recession_directions
    # The range of a few rows mostly shows that none is wild, and saves a pass.
    ends, wild = _score_range(theta, overlap.pilot), np.zeros(directions.shape[1], bool)
    if rows.reduce(partial(_count_wild, theta, ends)):
        ends = overlap.rows.reduce(partial(_score_range, theta), np.maximum)
        wild = rows.reduce(partial(_votes, directions, theta, ends)) > 0
    if not wild.any():
        return wild, theta
    some = rows.reweighted(partial(_are_wild, theta, ends))
    some = some.mapped(beside(directions[:, wild], theta[:, None]))
    gram = some.reduce(lambda block: block.gram(block.weights))
    step = Cholesky(gram, np.arange(1, len(gram) - 1)).solve(usual * gram[0] - gram[-1])
    return wild, theta + directions[:, wild] @ step[1:-1]


def _score_range(theta: Array, block: Block) -> Array:
    """Return the highest score, and the lowest negated."""
    scores = block.scores(theta)[block.weights > 0]
    return np.array([greatest(scores), -least(scores)])


def _are_wild(theta: Array, ends: Array, block: Block) -> Array:
    """Mark the scores that are plainly wrong, or twice as far out as the ``ends``."""
    scores, (high, low) = block.scores(theta), 2 * np.maximum(ends, _CERTAIN)
    wild = (scores > _WRONG) | (scores < -low)
    of_events = scores[block.events]
    wild[block.events] = (of_events > high) | (of_events < -_CERTAIN)
    return wild


def _count_wild(theta: Array, ends: Array, block: Block) -> float:
    return float(block.weights @ _are_wild(theta, ends, block))


def _votes(directions: Matrix, theta: Array, ends: Array, block: Block) -> Array:
    """Return the weight of each direction's rows that are wild, less that of others."""
    votes = block.weigh(2.0 * _are_wild(theta, ends, block) - 1)
    rows = with_ones(block.X)
    if sparse.issparse(directions):
        return votes @ (rows @ directions != 0)
    parts = product_slices(len(block), directions.shape[1])
    sums = [votes[p] @ (null_components(rows[p], directions) != 0) for p in parts]
    return np.sum(sums, axis=0)
