"""Where curves need more nodes. Each answer names the curves, and a start on each."""

import numpy as np

from ..._linalg.precision import HALF_PRECISION
from ..._typing import Array
from .nodes import FAINT_ROOT, LEAST_ROOT, TOLERANCE, Curves, Nodes, TermNodes
from .outliers import Outliers
from .table import rising_cubic

# At this score, one row of weight 1 takes a root most of the way to its goal.
COSTLY_SCORE = 3.0
# Past this root a p-value is under 1e-15, and a bound on it will do.
_DECISIVE_ROOT = 8.0
# A curve that stays faint for this many standard errors is taken to be flat.
_LONGEST_WALK = 1e4
_MOST_CUTS = 3
# Over this rise in its logarithm, a cubic in the root misses that by under 0.001.
_LONGEST_GAP = 0.4


def splits(
    curves: Curves, nodes: Nodes, outliers: Outliers | None
) -> tuple[Array, Array]:
    """Cut the gaps over which a cubic may miss the curve."""
    left, excess = _rough_gaps(curves, nodes, outliers is not None)
    if not len(left):
        return left, nodes.points[left]
    left, width, share = _cuts(curves, nodes, left, excess)
    # A blend of two nodes lies under their chord, so it is a safe start.
    points = nodes.points[left]
    steps = share[:, None] * (nodes.points[left + 1] - points)
    if len(lost := (~nodes.valid[left + 1]).nonzero()[0]):
        steps[lost] = (share * width)[lost, None] * nodes.tangents[left[lost]]
        if outliers is not None:
            # Go up to any outlier that lies before the position that was too far.
            steps[lost] *= outliers.room(points[lost], steps[lost], COSTLY_SCORE)[
                :, None
            ]
    return nodes.curves[left], points + steps


def _rough_gaps(
    curves: Curves, nodes: Nodes, has_outliers: bool
) -> tuple[Array, Array]:
    """Return the nodes that begin such gaps, and each error over what is allowed.

    A diverging curve's cubics are in the logarithm of its root.
    """
    positions, roots, slopes, valid = nodes[1:5]
    width = positions[1:] - positions[:-1]
    if curves.diverging:
        height, rates = np.log(roots[1:] / roots[:-1]), slopes * roots
        # There is no half-width, so take the distance over which the root triples.
        slope = np.fmin(slopes[:-1], np.where(valid, slopes, np.nan)[1:])
        size = np.fmax(2 * slope * np.maximum(roots[:-1], LEAST_ROOT), 1)
    else:
        height, rates = roots[1:] - roots[:-1], slopes
        size = np.abs(positions[1:] + positions[:-1]) / 2
    # The cubic's own second and third differences suggest the size of the fourth.
    second = np.abs(rates[1:] - rates[:-1]) * height
    third = np.abs((rates[1:] + rates[:-1]) * height - 2 * width)
    allowed = TOLERANCE * size
    bend = second**3 / width**2 / 40
    if has_outliers and not curves.diverging:
        # Two bends can hide each other, and next to the optimum little is allowed.
        bend[positions[:-1] == 0] *= 4
    excess = (third / 10 + bend) / allowed
    too_low = roots < (LEAST_ROOT if curves.diverging else FAINT_ROOT)
    needed = _fall_short(curves, nodes)[:-1] & (nodes.curves[1:] == nodes.curves[:-1])
    needed &= valid[:-1] & ~(valid[1:] & (too_low[1:] | (excess <= 1)))
    needed &= valid[1:] | curves.persistent
    is_open = width > allowed
    if has_outliers:
        is_open |= ~valid[1:] & (width > HALF_PRECISION * allowed)
    left = (needed & is_open).nonzero()[0]
    return left, excess[left]


def _cuts(
    curves: Curves, nodes: Nodes, left: Array, excess: Array
) -> tuple[Array, Array, Array]:
    """Return, for each cut, the node before it, its gap's width and its share of it."""
    ends = np.array([left, left + 1])
    (low, high), (first, last) = nodes.roots[ends], nodes.slopes[ends]
    width = nodes.positions[left + 1] - nodes.positions[left]
    goal, faint = curves.goals[nodes.curves[left]], np.isnan(first)
    # As a share of the half-width, the error falls with the cube of the gap.
    counts = np.fmin(np.cbrt(excess), _MOST_CUTS).astype(int)
    counts[~nodes.valid[left + 1] | (faint & (high < goal))] = 1
    # Across a wide gap, aim no further than the goal. Nor, from a faint node, aim
    # under the least root.
    furthest = np.fmin(1.1 * (goal - low + 0.1) * first / width, counts / (counts + 1))
    back = _way_back(high, last) / width
    gap, place = _spread(np.arange(len(left)), counts)
    part, returns = place / counts[gap], faint & nodes.valid[left + 1] & (back < 0.9)
    share = np.where(returns[gap], 1 - part * back[gap], part * furthest[gap])
    return left[gap], width[gap], share


def extensions(curves: Curves, nodes: Nodes) -> tuple[Array, Array]:
    """Go on from each curve's last node, to its goal and to where its term is zero."""
    which, positions, roots, slopes = nodes[:4]
    short, to_zero = _fall_short(curves, nodes), curves.zeros[which] - positions
    wanted = nodes.valid & (short | (to_zero > TOLERANCE) & (roots < _DECISIVE_ROOT))
    wanted[:-1] &= which[1:] != which[:-1]
    if not wanted.any():
        return which[:0], nodes.points[:0]
    goal = curves.goals[which]
    if curves.diverging:
        # The root grows exponentially at first, and in the end no more than linearly.
        ahead, stride = 2 * slopes * (np.sqrt(1.1 * goal * roots) - roots), 2 * goal
    else:
        # The deviance is convex, so its tangent is sure to pass the goal.
        ahead, stride = slopes * ((1.05 * goal) ** 2 / roots - roots) / 2, goal / 2
    stride = np.maximum(4 * np.abs(positions), stride)
    distance = np.fmin(np.where(short, ahead, to_zero), stride)[wanted, None]
    return which[wanted], nodes.points[wanted] + distance * nodes.tangents[wanted]


def retreats(curves: Curves, nodes: Nodes) -> tuple[Array, Array]:
    """Go back from each diverging curve's first node, as far as its log root's tangent.

    The way to the far point wakes no row that has been fitted, as a tangent might.
    """
    which, positions, roots, slopes, valid, points, _ = nodes
    if curves.far is None:
        return which[:0], points[:0]
    length = positions - curves.normals[which] @ curves.far
    wanted = valid & (roots > LEAST_ROOT) & (length > 0)
    wanted[1:] &= which[1:] != which[:-1]
    share = np.minimum(_way_back(roots, slopes) / length, 1)[wanted, None]
    return which[wanted], points[wanted] + share * (curves.far - points[wanted])


def _way_back(roots: Array, slopes: Array) -> Array:
    """Return how far back the least root lies, if the root falls exponentially."""
    return slopes * roots * np.log(roots / (0.8 * LEAST_ROOT))


def _fall_short(curves: Curves, nodes: Nodes) -> Array:
    flat = np.isnan(nodes.slopes) & (nodes.positions > _LONGEST_WALK)
    return (nodes.roots < curves.goals[nodes.curves]) & ~flat


def filled_in(nodes: TermNodes) -> TermNodes:
    """Add nodes along cubics in the root's logarithm, for cubics in the root itself."""
    terms, roots, values, slopes = nodes = _down_to_least_root(nodes)
    height = np.diff(np.log(roots))
    gaps = np.flatnonzero((np.diff(terms) == 0) & (height > _LONGEST_GAP))
    counts = (height[gaps] // _LONGEST_GAP).astype(int)
    left, places = _spread(gaps, counts)
    share, height = places / np.repeat(counts + 1, counts), height[left]
    ends = np.array([left, left + 1])
    value, slope = rising_cubic(share, values[ends], (slopes * roots)[ends] * height)
    root = roots[left] * np.exp(share * height)
    added = TermNodes(terms[left], root, value, slope / (height * root))
    return TermNodes.of([nodes, added])


def _down_to_least_root(nodes: TermNodes) -> TermNodes:
    """Go on along the deviance's tangent where no lower node could be found.

    The deviance is convex, so a bound read from there can only be too wide.
    """
    terms, roots, values, slopes = nodes
    first = np.flatnonzero((np.diff(terms, prepend=-1) != 0) & (roots > LEAST_ROOT))
    if not len(first):
        return nodes
    rate, least = slopes[first] / roots[first], np.full(len(first), LEAST_ROOT)
    ends = values[first] - rate * (roots[first] ** 2 - least**2) / 2
    added = terms[first], least, ends, rate * least
    return TermNodes(*map(np.insert, nodes, [first] * 4, added))


def _spread(gaps: Array, counts: Array) -> tuple[Array, Array]:
    """Repeat each of some sorted gaps, and number its copies from 1."""
    gaps = gaps.repeat(counts)
    return gaps, np.arange(1, len(gaps) + 1) - gaps.searchsorted(gaps)
