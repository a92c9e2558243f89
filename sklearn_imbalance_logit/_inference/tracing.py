"""Trace many one-sided profile likelihoods together, with as few nodes as they need."""

from collections.abc import Callable

import numpy as np

from .._glm.refits.descent import Stopping, descend
from .._glm.refits.walls import Walls
from .._linalg.matrices import row_dots, row_norms
from .._linalg.precision import SUM_ROUNDING, TINY
from .._typing import Array, Map
from .deviance import MOST_HESSIAN_WIDTH, Deviance
from .nodes import FAINT_LOSS, FAINT_ROOT, TOLERANCE, Curves, Nodes, TermNodes
from .placement import UP_A_WALL, extensions, retreats, splits

_MAX_ROUNDS, _MAX_ITERATIONS = 40, 60
# Each curve may hold a matrix, so wide ones are traced a few at a time.
_STATE_VALUES = 2**19
# With this many values in the rows, products outlast the Python around them, and two
# threads can each trace some of the terms.
_SHARED_VALUES = 2**18
# An infimum is approached slowly, so that a small decrement says less: Newton's, and
# even more so that of BFGS.
_NEWTON_STRICTNESS, _BFGS_STRICTNESS = 3.0, 20.0


def trace_batches(
    trace: Callable[[Array], TermNodes],
    terms: Array,
    shape: tuple[int, int],
    threads: Map,
) -> TermNodes:
    """Trace some terms, on rows of some shape, as many together as memory allows."""
    n_rows, width = shape
    size = max(_STATE_VALUES // (width * min(width, MOST_HESSIAN_WIDTH)), 16)
    count = -(-len(terms) // size)
    if n_rows * width > _SHARED_VALUES and len(terms) >= 8:
        count += count % 2
    parts = np.array_split(terms, count) if count > 1 else [terms][:count]
    return TermNodes.of((threads if count > 1 else map)(trace, parts))


@np.errstate(all="ignore")
def solve_nodes(
    deviance: Deviance,
    curves: Curves,
    which: Array,
    starts: Array,
    floor: float = FAINT_LOSS,
) -> Nodes:
    """Find a node of each of some curves, at the position of its start.

    A diverging curve is known to be faint once its value is under ``floor``.
    """
    normals, period = curves.normals[which], deviance.hessian_period
    positions = row_dots(starts, normals)
    # A root is then right to well within the tolerance, and its slope to about that.
    rtol = TOLERANCE / 4
    ceiling: Array | float = np.inf
    if curves.diverging:
        rtol /= _NEWTON_STRICTNESS if period == 1 else _BFGS_STRICTNESS
    else:
        floor, ceiling = -np.inf, 20 * np.maximum(curves.goals[which], positions) ** 2
    stopping = Stopping(
        rtol * FAINT_ROOT, rtol, _MAX_ITERATIONS, period, floor, ceiling
    )

    def evaluate(index: Array, points: Array, with_hessians: bool) -> tuple:
        return deviance.evaluate(which[index], points, with_hessians)

    minima = descend(evaluate, starts, stopping, normals, deviance.walls)
    roots = np.sqrt(2 * np.maximum(minima.values, 0))
    faint = (roots < FAINT_ROOT) | (minima.values < floor)
    slopes = roots / np.maximum(minima.multipliers, TINY)
    # So near an optimum, the chord is a better guide than a gradient that is all error.
    chords = np.nan if curves.diverging else positions / np.maximum(roots, TINY)
    slopes = np.where(faint, np.minimum(slopes, chords), slopes)
    valid = minima.converged & (faint | (minima.multipliers > 0))
    # Further out than this, rounding alone would move the scores.
    valid &= row_norms(minima.points) < TOLERANCE / SUM_ROUNDING
    return Nodes(which, positions, roots, slopes, valid, minima.points, minima.tangents)


@np.errstate(all="ignore")
def refine(deviance: Deviance, curves: Curves, nodes: Nodes) -> Nodes:
    """Add nodes until every curve reaches its goal and bends gently between them."""
    for _ in range(_MAX_ROUNDS):
        wanted = (
            splits(curves, nodes, deviance.walls),
            extensions(curves, nodes),
            retreats(curves, nodes),
        )
        which, starts = map(np.concatenate, zip(*wanted, strict=True))
        if not len(which):
            break
        new = solve_nodes(deviance, curves, which, starts)
        nodes = _without_false_stops(deviance.walls, nodes.joined(new), new)
    return nodes.take(nodes.valid & np.isfinite(nodes.slopes))


def _without_false_stops(walls: Walls | None, nodes: Nodes, new: Nodes) -> Nodes:
    """Forget each failure that a new node has come close to, with no wall between.

    Only its start was at fault, and the curve would otherwise never pass it.
    """
    if walls is None or nodes.valid.all():
        return nodes
    width = np.diff(nodes.positions)
    close = (np.diff(nodes.curves) == 0) & (4 * width < np.abs(nodes.positions[1:]))
    close &= np.isin(nodes.positions[:-1], new.positions)
    left = np.flatnonzero(close & nodes.valid[:-1] & ~nodes.valid[1:])
    steps = width[left, None] * nodes.tangents[left]
    clear = walls.room(nodes.points[left], steps, UP_A_WALL) == 1
    return nodes.take(np.delete(np.arange(len(nodes.valid)), left[clear] + 1))
