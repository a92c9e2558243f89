"""The scalar equation that settles the added row's own margin."""

import numpy as np
from scipy.special import expit

from ..._typing import Array

_MAX_STEPS = 50


def settle_margin(margin: Array, leverage: Array) -> tuple[Array, Array]:
    """Solve ``pull = sigmoid(-(margin + leverage * pull))``; return it and the margin.

    In the logarithm of the gain ``leverage * pull`` the equation is convex and
    increasing, so Newton's method falls to the root from an upper bound.
    """
    leverage = np.maximum(leverage, 1e-300)
    log_leverage = np.log(leverage)
    ceiling = np.log(np.maximum(-margin, 0) + np.log1p(leverage))
    log_gain = np.minimum(log_leverage - np.logaddexp(0, margin), ceiling)
    for _ in range(_MAX_STEPS):
        gain = np.exp(log_gain)
        moved = margin + gain
        excess = log_gain + np.logaddexp(0, moved) - log_leverage
        step = excess / (1 + gain * expit(moved))
        log_gain -= step
        # Convergence is quadratic, so the step just taken leaves about its square.
        if not (np.abs(step) * (1 + gain) > 1e-6).any():
            break
    gain = np.exp(log_gain)
    return gain / leverage, margin + gain
