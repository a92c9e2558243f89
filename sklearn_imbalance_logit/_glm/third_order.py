"""How much further than one Newton step a fit moves when it loses an event.

Without an event, the rows near it lose probability and so curvature, and hold the fit
less than the Hessian says. With few events that makes a weak prior look far too good.

Along the step, the other rows' loss is taken to be the exponential that has its second
and third derivatives. If those rows supply the ``share`` ``a`` of the curvature, and
``rate`` ``k`` is the third derivative over the second, the optimum lies ``t`` steps
away, where ``(1 - a) t + a (exp(k t) - 1) / k = 1``.
"""

import numpy as np
from scipy.special import wrightomega

from .._data.blocks import Block
from .._linalg.precision import HALF_PRECISION, TINY
from .._typing import Array
from .losses import LogisticLoss, softplus

# Each corrected step costs a product with every row, so only the longest are corrected.
MOST_STEPS = 64
# A step that moves its own score by less is out by under half its square.
_SHORTEST = 0.05
# Three derivatives cannot tell a distant optimum from none, so they reach only so far.
_LONGEST = 4.0


def stretch(share: Array, rate: Array) -> tuple[Array, Array]:
    """Return the length in Newton steps, and the curvature left there as a share."""
    share = share.clip(HALF_PRECISION, 1 - HALF_PRECISION)
    rate = rate.clip(-1 / HALF_PRECISION, -HALF_PRECISION)
    log_odds, linear = np.log(share / (1 - share)), (rate + share) / (1 - share)
    omega = wrightomega(log_odds + linear)
    # The two forms are equal, and each loses its digits where the other keeps them.
    exponent = np.where(omega > 1, np.log(omega + TINY) - log_odds, linear - omega)
    length = (exponent / rate).clip(1, _LONGEST)
    return length, np.maximum(1 + share * np.expm1(rate * length), _LONGEST**-2)


def longest(sizes: Array, turns: Array) -> Array:
    """Return the positions of the steps to correct. Equal ones go or stay together."""
    order = np.argsort(-sizes)
    beyond = order[turns[order].cumsum() > MOST_STEPS + HALF_PRECISION]
    least = sizes[beyond[0]] * (1 + HALF_PRECISION) if len(beyond) else 0.0
    return np.flatnonzero(sizes > max(least, _SHORTEST))


def derivatives_along(
    origin: Array, directions: Array, block: Block, counts: Array | None = None
) -> Array:
    """Return the loss's second and third derivatives along each column of an array.

    ``counts`` marks, for each row, the directions in which it counts.
    """
    _, chance, second = softplus(block.scores(origin))
    third = block.weigh(LogisticLoss().third_derivative(chance, second))
    second, sums, end = block.weigh(second), np.zeros((2, directions.shape[1])), 0
    for piece in block.pieces(directions.shape[1]):
        part = slice(end, end := end + len(piece))
        moves = piece.transposed_scores(directions)
        if counts is not None:
            moves *= counts[part].T
        # The cube of a wild value may overflow, in a row that has no curvature.
        if not second[part].all():
            moves[:, second[part] == 0] = 0
        squares = np.square(moves)
        moves *= squares
        sums += squares.dot(second[part]), moves.dot(third[part])
    return sums
