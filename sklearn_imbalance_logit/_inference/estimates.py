"""Estimates, and the intervals and p-values that standard errors give them."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, stdtr, stdtrit

from .._typing import Array


class Estimates(NamedTuple):
    """The columns of a table. A number that is undefined is NaN."""

    estimate: Array
    std_error: Array
    lower: Array
    upper: Array
    p_value: Array

    def times(self, sign: int) -> "Estimates":
        """Return the same for the other class's log-odds, if ``sign`` is -1."""
        lower, upper = (sign * np.array([self.lower, self.upper]) + 0.0)[::sign]
        return self._replace(
            estimate=sign * self.estimate + 0.0, lower=lower, upper=upper
        )


class Errors(NamedTuple):
    """A row of standard errors for each of some rival covariances, and their df."""

    values: Array
    df: Array

    @property
    def largest(self) -> Array:
        return self.values.max(axis=0)

    def half_widths(self, level: float) -> Array:
        return -stdtrit(self.df, (1 - level) / 2) * self.values

    def half_width(self, level: float) -> Array:
        return self.half_widths(level).max(axis=0)

    def p_value(self, estimates: Array) -> Array:
        with np.errstate(all="ignore"):
            ratios = np.where(estimates == 0, 0, np.abs(estimates) / self.values)
        return 2 * stdtr(self.df, -ratios).max(axis=0)

    def wald(self, shown: Array, center: Array, level: float) -> Estimates:
        half = self.half_width(level)
        return Estimates(
            shown, self.largest, center - half, center + half, self.p_value(center)
        )


class Boundary(NamedTuple):
    """The law of a diverging term's deviance: ``design_effect`` times chi-squared.

    Where a level has no events, the drop in log-likelihood is minus the log of the
    chance of such data. That is the rule of three, and 2 degrees of freedom; 1 would
    miss 15% of the time. Where terms also separate rows together, each such
    direction takes one. The design effect is NaN for a term that has no bound.
    """

    df: float = 2
    design_effect: Array | float = 1.0

    def plain(self) -> "Boundary":
        """Return the rule of three, for the same terms."""
        return Boundary(2, np.where(np.isnan(self.design_effect), np.nan, 1))

    def root(self, level: float) -> Array:
        """Return the root of the deviance at an interval's finite end."""
        return np.sqrt(
            chdtri(self.df, 1 - level) * np.nan_to_num(self.design_effect, nan=1)
        )

    def p_value(self, roots: Array) -> Array:
        return chdtrc(self.df, roots**2 / self.design_effect)
