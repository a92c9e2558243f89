"""One-sided profile likelihoods, and the points at which they are known.

A curve holds ``normal @ point`` at a *position*, and minimises the deviance over the
rest. The square root of that deviance, the *root*, rises with the position.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._typing import Array

# The error aimed at, as a share of an interval's half-width: a quarter of that allowed.
TOLERANCE = 0.03 / 4
# Under this root the deviance is lost in the error of its minimum.
FAINT_ROOT = 0.1
FAINT_LOSS = FAINT_ROOT**2 / 2
# A diverging term is bounded from this root on, which is a confidence level of 40%.
LEAST_ROOT = 1.0


@dataclass(frozen=True)
class Curves:
    """Each one's unit normal, the root it must reach, and where its term is zero.

    A diverging curve has no optimum: its root only tends to zero, as it has nearly done
    at the point ``far``. One that is not ``persistent`` is sought no further towards a
    node that failed.
    """

    normals: Array
    goals: Array
    zeros: Array
    far: Array | None = None
    persistent: bool = True

    @property
    def diverging(self) -> bool:
        return self.far is not None


class Nodes(NamedTuple):
    """Points on the curves. ``slopes`` and ``tangents`` are derivatives.

    The first is of the position in the root, and is NaN where a diverging curve is
    faint. The second is of the point in the position. A node that is not ``valid`` only
    shows that its position was too far.
    """

    curves: Array
    positions: Array
    roots: Array
    slopes: Array
    valid: Array
    points: Array
    tangents: Array

    def take(self, index: Array) -> "Nodes":
        return Nodes(*(column[index] for column in self))

    def joined(self, other: "Nodes") -> "Nodes":
        """Return all the nodes, by curve and then by position."""
        both = Nodes(*map(np.concatenate, zip(self, other, strict=True)))
        return both.take(np.lexsort((both.positions, both.curves)))


class TermNodes(NamedTuple):
    """A list of nodes, in the sense of ``Profiles``, each of which names its term."""

    terms: Array
    roots: Array
    values: Array
    slopes: Array

    @classmethod
    def of(cls, parts: Iterable["TermNodes"]) -> "TermNodes":
        empty = cls(np.empty(0, dtype=int), np.empty(0), np.empty(0), np.empty(0))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))
