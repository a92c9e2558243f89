"""Intervals and p-values for estimates that are biased, skewed and noisy in spread.

A skewed estimate's standard error is stretched on its long side, by the Edgeworth
expansion's factor at 95%. The other side shrinks less, as more would lose coverage.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from .._typing import Array

_STRETCH = (2 * 1.96**2 + 1) / (6 * 1.96)
_SHRINKAGE = 0.35


@dataclass(frozen=True)
class Law:
    """The bias, standard error, degrees of freedom and skewness of some estimates."""

    bias: Array
    error: Array
    freedom: Array
    skew: Array

    def intervals(self, estimate: Array, confidence_level: float) -> Array:
        """Return each estimate's interval, which always holds the estimate itself."""
        reach = -stdtrit(self.freedom, (1 - confidence_level) / 2) * self.error
        low = -self.bias - reach * self._stretch(-1)
        high = -self.bias + reach * self._stretch(1)
        return np.array(
            [estimate + np.minimum(low, 0), estimate + np.maximum(high, 0)]
        ).T

    def p_values(self, estimate: Array) -> Array:
        """Return the two-sided p-value of each true value being zero."""
        ratio = (estimate - self.bias) / self.error
        statistic = ratio / self._stretch(-np.sign(ratio))
        return 2 * stdtr(self.freedom, -np.abs(statistic))

    def _stretch(self, side: Array | int) -> Array:
        power = np.where(side * self.skew > 0, 1, -_SHRINKAGE)
        return (1 + _STRETCH * np.abs(self.skew)) ** power
