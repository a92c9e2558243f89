"""Tabulated profile likelihoods, and the intervals and tests read from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._linalg.precision import EPS
from ..._typing import Array

_MAX_STEPS = 60
_LARGEST_ROOT = 1e6


def rising_cubic(share: Array, ends: Any, tangents: Array) -> tuple[Array, Array]:
    """Return Hermite's cubic and its derivative, at a share of the way between ends."""
    rise = ends[1] - ends[0]
    # Fritsch and Carlson's limit on the slopes keeps the cubic rising.
    first, last = np.minimum(tangents, 3 * rise) - rise
    bend = first - share * (first + last)
    slope = rise + (1 - 2 * share) * bend - share * (1 - share) * (first + last)
    return ends[0] + share * (rise + (1 - share) * bend), slope


@dataclass(frozen=True)
class Profiles:
    """A row of nodes for each term, padded with NaN.

    Attributes
    ----------
    roots : the signed square root of the deviance, in rising order.
    values, slopes : the term's value there, and its derivative in the root.
    sides : +1 or -1 if the term runs off that way, so that all its roots have the
        other sign. Otherwise 0. A term without nodes has no bound.
    """

    roots: Array
    values: Array
    slopes: Array
    sides: Array

    @classmethod
    def of(
        cls, terms: Array, roots: Array, values: Array, slopes: Array, sides: Array
    ) -> "Profiles":
        """Lay out a list of nodes, each of which names its term."""
        order = np.lexsort((roots, values, terms))
        terms = terms[order]
        places = np.arange(len(terms)) - np.searchsorted(terms, terms)
        table = np.full((3, len(sides), places.max(initial=1) + 1), np.nan)
        table[:, terms, places] = roots[order], values[order], slopes[order]
        # Rounding must not put nearly equal roots out of order.
        return cls(np.maximum.accumulate(table[0], axis=1), table[1], table[2], sides)

    def value_at(self, root: Array) -> Array:
        """Return each term's value at its own signed root.

        Between nodes that is a cubic. Beyond them it follows the tangent to the
        deviance, which is convex, so an interval can only be too wide there. Under
        a diverging term's least root, it follows the tangent to the logarithm.
        """
        (r0, r1), (b0, b1), (m0, m1), is_beyond = self._around(self.roots, root)
        with np.errstate(all="ignore"):
            tangents = np.array([m0, m1]) * (r1 - r0)
            inside = rising_cubic((root - r0) / (r1 - r0), (b0, b1), tangents)[0]
            ratio = root / r0
            beyond = b0 + m0 * r0 * np.where(
                ratio > 1, (ratio**2 - 1) / 2, np.log(ratio)
            )
        value = np.where(is_beyond, beyond, inside)
        return np.where(
            np.isfinite(value) & (root * self.sides <= 0),
            value,
            np.copysign(np.inf, root),
        )

    @np.errstate(all="ignore")
    def root_at_zero(self) -> Array:
        """Return the least size of root at which each term's interval holds zero."""
        zeros = np.zeros(len(self.sides))
        (r0, r1), (b0, b1), (m0, m1), is_beyond = self._around(self.values, zeros)
        inside = r0 + (r1 - r0) * _crossing((b0, b1), np.array([m0, m1]) * (r1 - r0))
        gap = -b0 / (m0 * r0)
        beyond = r0 * np.where(gap > 0, np.sqrt(1 + 2 * gap), np.exp(gap))
        roots = np.nan_to_num(np.where(is_beyond, beyond, inside))
        return np.minimum(np.abs(roots), _LARGEST_ROOT)

    def _around(self, table: Array, wanted: Array) -> tuple[Array, ...]:
        """Return the nodes on each side of a place in a table, and if they are one."""
        terms, count = np.arange(len(wanted)), np.isfinite(self.roots).sum(axis=1)
        above = (table <= wanted[:, None]).sum(axis=1)
        left, right = np.maximum(above - 1, 0), np.minimum(above, count - 1)
        tables = self.roots, self.values, self.slopes
        return *(each[terms, [left, right]] for each in tables), left == right


def _crossing(ends: tuple[Array, Array], tangents: Array) -> Array:
    """Return the share of the way at which a rising cubic is zero, by safe Newton."""
    low, high = np.zeros(len(ends[0])), np.ones(len(ends[0]))
    share = np.where(ends[0] < ends[1], ends[0] / (ends[0] - ends[1]), np.nan)
    rounding = np.where(np.isnan(share), np.inf, 8 * EPS * (ends[1] - ends[0]))
    for _ in range(_MAX_STEPS):
        value, slope = rising_cubic(share, ends, tangents)
        if not (np.abs(value) > rounding).any():
            break
        low, high = np.where(value < 0, share, low), np.where(value > 0, share, high)
        share = share - value / slope
        share = np.where((low <= share) & (share <= high), share, (low + high) / 2)
    return share
