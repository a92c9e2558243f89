"""The scalar equation that settles the added row's own margin."""

import numpy as np

from ..._linalg.precision import LARGEST_EXPONENT, THIRD_PRECISION, TINY
from ..._typing import Array

_MAX_STEPS = 50


def settle_margin(
    margin: Array, variance: Array, guess: Array | None = None
) -> tuple[Array, Array]:
    """Solve ``r = sigmoid(-(margin + variance * r))``; return it and the new margin.

    That is the refit under a quadratic training loss, with ``r`` the row's residual.
    In the logarithm of the gain ``variance * r`` the equation is convex and
    increasing, so Newton's method falls to the root from an upper bound. From a
    ``guess`` at ``r`` that is too low, its first step reaches one.
    """
    variance = np.maximum(variance, TINY)
    log_variance = np.log(variance)
    ceiling = np.log(np.maximum(-margin, 0) + np.log1p(variance))
    ceiling = np.minimum(log_variance - np.maximum(margin, 0), ceiling)
    log_gain = ceiling
    if guess is not None:
        log_gain = np.fmin(log_variance + np.log(guess + TINY), ceiling)
    for _ in range(_MAX_STEPS):
        gain = np.exp(log_gain)
        moved = margin + gain
        capped = np.minimum(moved, LARGEST_EXPONENT)
        inverse = 1 + np.exp(capped)
        excess = log_gain - log_variance + np.log(inverse) + (moved - capped)
        step = excess / (1 + gain - gain / inverse)
        log_gain = np.minimum(log_gain - step, ceiling)
        # Convergence is quadratic, so the step just taken leaves about its square.
        if not (np.abs(step) * (1 + gain) > THIRD_PRECISION).any():
            break
    gain = np.exp(log_gain)
    return gain / variance, margin + gain
