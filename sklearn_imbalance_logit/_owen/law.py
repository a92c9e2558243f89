"""Intervals and p-values for estimates that are biased, skewed and noisy in spread.

Hall's cubic transform of the t ratio removes the skew and is monotone, so an
interval and a p-value always agree.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from .._numerics.types import Array


@dataclass(frozen=True)
class Law:
    """The bias, standard error, degrees of freedom and skewness of some estimates."""

    bias: Array
    error: Array
    freedom: Array
    skew: Array

    def intervals(self, estimate: Array, confidence_level: float) -> Array:
        """Return each estimate's interval, which always holds the estimate itself."""
        quantile = stdtrit(self.freedom, (1 - confidence_level) / 2)
        level = np.array([-quantile, quantile]) - self.skew / 6
        root = np.cbrt(1 + self.skew * level)
        low, high = -self.bias - self.error * 3 * level / (root**2 + root + 1)
        return np.array(
            [estimate + np.minimum(low, 0), estimate + np.maximum(high, 0)]
        ).T

    def p_values(self, estimate: Array) -> Array:
        """Return the two-sided p-value of each true value being zero."""
        ratio = (estimate - self.bias) / self.error
        lean = self.skew * ratio
        statistic = ratio * (1 + lean / 3 + lean**2 / 27) + self.skew / 6
        return 2 * stdtr(self.freedom, -np.abs(statistic))
