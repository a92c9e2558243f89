"""Trace many one-sided profile likelihoods together, with as few nodes as they need.

A curve holds ``normal @ point`` at a *position*, and minimises the deviance over the
rest. The square root of that deviance, the *root*, rises with the position.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._glm.refits.descent import Stopping, descend
from .._linalg.matrices import row_dots, slices
from .._linalg.precision import HALF_PRECISION, TINY
from .._typing import Array
from .deviance import MOST_HESSIAN_WIDTH, Deviance

# The error aimed at, as a share of an interval's half-width: a quarter of that allowed.
TOLERANCE = 0.03 / 4
_MAX_ROUNDS = 40
# Each curve may hold a matrix, so wide ones are traced a few at a time.
_STATE_VALUES = 2**19
_MAX_ITERATIONS = 60
# Past this root a p-value is under 1e-15, and a bound on it will do.
_DECISIVE_ROOT = 8.0
# A diverging term is bounded from this root on, which is a confidence level of 40%.
_LEAST_ROOT = 1.0
# Under this root the deviance is lost in the error of its minimum.
_FAINT_ROOT = 0.1
# A curve that stays faint for this many standard errors is taken to be flat.
_LONGEST_WALK = 64.0
# At this score, one row of weight 1 takes a root most of the way to its goal.
_UP_A_WALL = 3.0


@dataclass(frozen=True)
class Curves:
    """Each one's unit normal, the root it must reach, and where its term is zero."""

    normals: Array
    goals: Array
    zeros: Array


class Nodes(NamedTuple):
    """Points on the curves. ``slopes`` and ``tangents`` are derivatives.

    The first is of the position in the root, and the second of the point in the
    position. A node that is not ``valid`` only shows that its position was too far.
    """

    curves: Array
    positions: Array
    roots: Array
    slopes: Array
    valid: Array
    points: Array
    tangents: Array

    def take(self, index: Array | slice) -> "Nodes":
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


def trace_batches(
    trace: Callable[[Array], TermNodes],
    width: int,
    terms: Array,
    threads: Executor | None,
) -> TermNodes:
    """Trace some terms, as many together as memory allows."""
    state = width * min(width, MOST_HESSIAN_WIDTH)
    parts = slices(len(terms), max(_STATE_VALUES // state, 16)) if len(terms) else []
    each = threads.map if threads and len(parts) > 1 else map
    return TermNodes.of(each(trace, [terms[part] for part in parts]))


@np.errstate(all="ignore")
def solve_nodes(
    deviance: Deviance,
    curves: Curves,
    which: Array,
    starts: Array,
    strictness: float = 1.0,
    floor: float = -np.inf,
) -> Nodes:
    """Find a node of each of some curves, at the position of its start."""
    normals = curves.normals[which]
    positions = row_dots(starts, normals)
    # A root is then right to well within the tolerance, and its slope to about that.
    rtol = (
        TOLERANCE
        / 4
        / (min(strictness, 3) if deviance.hessian_period == 1 else strictness)
    )
    ceiling = (
        np.inf if floor > 0 else 20 * np.maximum(curves.goals[which], positions) ** 2
    )
    stopping = Stopping(
        rtol * _FAINT_ROOT,
        rtol,
        _MAX_ITERATIONS,
        deviance.hessian_period,
        floor,
        ceiling,
    )

    def evaluate(index: Array, points: Array, with_hessians: bool) -> tuple:
        return deviance.evaluate(which[index], points, with_hessians)

    minima = descend(evaluate, starts, stopping, normals, deviance.walls)
    roots = np.sqrt(2 * np.maximum(minima.values, 0))
    faint = (roots < _FAINT_ROOT) | (minima.values < floor)
    slopes = roots / np.maximum(minima.multipliers, TINY)
    # So near an optimum, the chord is a better guide than a gradient that is all error.
    chords = np.nan if floor > 0 else positions / np.maximum(roots, TINY)
    slopes = np.where(faint, np.minimum(slopes, chords), slopes)
    valid = minima.converged & (faint | (minima.multipliers > 0))
    return Nodes(which, positions, roots, slopes, valid, minima.points, minima.tangents)


@np.errstate(all="ignore")
def refine(
    deviance: Deviance,
    curves: Curves,
    nodes: Nodes,
    diverging: bool,
    strictness: float = 1.0,
    floor: float = -np.inf,
) -> Nodes:
    """Add nodes until every curve reaches its goal and bends gently between them."""
    for _ in range(_MAX_ROUNDS):
        wanted = [
            _splits(deviance, curves, nodes, diverging),
            _extensions(curves, nodes, diverging),
        ]
        if diverging:
            wanted.append(_retreats(nodes))
        which, starts = map(np.concatenate, zip(*wanted, strict=True))
        if not len(which):
            break
        new = solve_nodes(deviance, curves, which, starts, strictness, floor)
        nodes = _without_false_stops(deviance, nodes.joined(new), new)
    return nodes.take(nodes.valid & np.isfinite(nodes.slopes))


def _moved(nodes: Nodes, index: Array, distance: Array) -> tuple[Array, Array]:
    points = nodes.points[index] + distance[index, None] * nodes.tangents[index]
    return nodes.curves[index], points


def _is_flat(nodes: Nodes) -> Array:
    return np.isnan(nodes.slopes) & (nodes.positions > _LONGEST_WALK)


def _without_false_stops(deviance: Deviance, nodes: Nodes, new: Nodes) -> Nodes:
    """Forget each failure that a new node has come close to, with no wall between.

    Only its start was at fault, and the curve would otherwise never pass it.
    """
    if deviance.walls is None or nodes.valid.all():
        return nodes
    width = np.diff(nodes.positions)
    close = (np.diff(nodes.curves) == 0) & (4 * width < np.abs(nodes.positions[1:]))
    close &= np.isin(nodes.positions[:-1], new.positions)
    left = np.flatnonzero(close & nodes.valid[:-1] & ~nodes.valid[1:])
    steps = width[left, None] * nodes.tangents[left]
    clear = deviance.walls.room(nodes.points[left], steps, _UP_A_WALL) == 1
    return nodes.take(np.delete(np.arange(len(nodes.valid)), left[clear] + 1))


def _splits(
    deviance: Deviance, curves: Curves, nodes: Nodes, diverging: bool
) -> tuple[Array, Array]:
    """Halve the gaps over which a cubic may miss the curve."""
    left, right = nodes.take(slice(-1)), nodes.take(slice(1, None))
    goal = curves.goals[left.curves]
    width, height = right.positions - left.positions, right.roots - left.roots
    first, last = left.slopes, right.slopes
    if diverging:
        height = np.log(right.roots / left.roots)
        first, last = first * left.roots, last * right.roots
    # The cubic's own second and third differences suggest the size of the fourth.
    second = np.abs(last - first) * height
    third = np.abs((first + last) * height - 2 * width)
    error = third / 10 + second**3 / width**2 / 40
    middle = np.abs(left.positions + right.positions) / 2
    if diverging:
        # There is no half-width, so take the distance over which the root triples.
        slope = np.fmin(left.slopes, np.where(right.valid, right.slopes, np.nan))
        middle = np.fmax(2 * slope * np.maximum(left.roots, _LEAST_ROOT), 1)
    allowed = TOLERANCE * middle
    rough = ~(right.valid & (error <= allowed))
    needed = left.valid & (left.roots < goal) & ~_is_flat(left)
    needed &= ~(
        right.valid & (right.roots < (_LEAST_ROOT if diverging else _FAINT_ROOT))
    )
    open_gap = width > allowed
    if deviance.walls is not None:
        open_gap |= ~right.valid & (width > HALF_PRECISION * allowed)
    index = np.flatnonzero((left.curves == right.curves) & needed & rough & open_gap)
    # Across a wide gap, aim no further than the goal.
    share = np.fmin(1.1 * (goal - left.roots + 0.1) * left.slopes / width, 0.5)
    if deviance.walls is not None:
        # Go up to any wall that lies between a node and a position that was too far.
        steps = (share * width)[index, None] * left.tangents[index]
        room = deviance.walls.room(left.points[index], steps, _UP_A_WALL)
        share[index] *= np.where(right.valid[index], 1, room)
    which, starts = _moved(left, index, share * width)
    # A blend of two nodes lies under their chord, so it is a safe start.
    blend = (
        left.points[index] + share[index, None] * (right.points - left.points)[index]
    )
    return which, np.where(right.valid[index, None], blend, starts)


def _extensions(curves: Curves, nodes: Nodes, diverging: bool) -> tuple[Array, Array]:
    """Go on from each curve's last node, to its goal and to where its term is zero."""
    last = np.append(nodes.curves[1:] != nodes.curves[:-1], True) & nodes.valid
    goal, to_zero = (
        curves.goals[nodes.curves],
        curves.zeros[nodes.curves] - nodes.positions,
    )
    short = (nodes.roots < goal) & ~_is_flat(nodes)
    undecided = (to_zero > TOLERANCE) & (nodes.roots < _DECISIVE_ROOT)
    # The deviance is convex, so its tangent is sure to pass the goal.
    ahead = nodes.slopes * ((1.05 * goal) ** 2 / nodes.roots - nodes.roots) / 2
    stride = np.maximum(4 * np.abs(nodes.positions), goal / 2)
    if diverging:
        # That would be far past it, where the root grows exponentially.
        ahead = 2 * nodes.slopes * (np.sqrt(1.1 * goal * nodes.roots) - nodes.roots)
        stride = np.maximum(stride, 2 * goal)
    distance = np.where(short, np.fmin(ahead, stride), np.minimum(to_zero, stride))
    return _moved(nodes, np.flatnonzero(last & (short | undecided)), distance)


def _retreats(nodes: Nodes) -> tuple[Array, Array]:
    """Go back from a diverging curve's first node, along its log root's tangent."""
    first = np.append(True, nodes.curves[1:] != nodes.curves[:-1]) & nodes.valid
    distance = nodes.slopes * nodes.roots * np.log(0.8 * _LEAST_ROOT / nodes.roots)
    return _moved(nodes, np.flatnonzero(first & (nodes.roots > _LEAST_ROOT)), distance)
