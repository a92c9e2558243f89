"""Trace many one-sided profile likelihoods together, with as few nodes as they need."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._glm.batch import Batch, Proposals, descend
from ..._linalg.matrices import row_dots, row_norms
from ..._linalg.precision import HALF_PRECISION, SUM_ROUNDING, TINY
from ..._typing import Array, Map
from .deviance import MOST_HESSIAN_WIDTH, Deviance
from .nodes import FAINT_LOSS, FAINT_ROOT, TOLERANCE, Curves, Nodes, TermNodes
from .outliers import Outliers
from .placement import COSTLY_SCORE, extensions, retreats, splits

_MAX_ROUNDS, _MAX_ITERATIONS = 40, 60
# The longest first step, in standard errors.
_FIRST_RADIUS = 4.0
# At this score an outlier's loss is under any tolerance, and its curvature plain to
# see.
_FAINT_SCORE = -9.0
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
    ceilings, outliers = np.full(len(which), np.inf), deviance.outliers
    if curves.diverging:
        rtol /= _NEWTON_STRICTNESS if period == 1 else _BFGS_STRICTNESS
    else:
        floor, ceilings = -np.inf, 20 * np.maximum(curves.goals[which], positions) ** 2

    def is_near(at: Proposals) -> Array:
        near = np.abs(at.falls) <= rtol * (FAINT_ROOT + at.values)
        if outliers is not None and near.any():
            near &= outliers.are_settled(at.points, at.steps)
        return near

    def is_decided(at: Proposals) -> Array:
        return is_near(at) | (at.values < floor) | ~(at.values < ceilings[at.problems])

    batch = Batch(
        lambda some, points, hessians: deviance.evaluate(which[some], points, hessians),
        is_decided,
        _MAX_ITERATIONS,
        hessian_period=period,
        radius=_FIRST_RADIUS,
        noise=rtol * FAINT_ROOT,
        room=None if outliers is None else partial(outliers.room, score=_FAINT_SCORE),
    )
    last, valid = descend(batch, starts, normals)
    # The last step is taken without being evaluated.
    valid &= last.values < ceilings
    near = valid & is_near(last)
    points = np.where(near[:, None], last.points + last.steps, last.points)
    values = np.where(near, last.values - last.falls / 2, last.values)
    roots = np.sqrt(2 * np.maximum(values, 0))
    faint = (roots < FAINT_ROOT) | (values < floor)
    slopes = roots / np.maximum(last.forces, TINY)
    # So near an optimum, the chord is a better guide than a gradient that is all error.
    chords = np.nan if curves.diverging else positions / np.maximum(roots, TINY)
    slopes = np.where(faint, np.minimum(slopes, chords), slopes)
    # Nor is the chord one, if the value itself is all rounding. Wald's slope stands in.
    slopes[(values < HALF_PRECISION) & (not curves.diverging)] = 1
    valid &= faint | (last.forces > 0)
    # Further out than this, rounding alone would move the scores.
    valid &= row_norms(points) < TOLERANCE / SUM_ROUNDING
    tangents = last.influences / (row_dots(normals, last.influences) + TINY)[:, None]
    return Nodes(which, positions, roots, slopes, valid, points, tangents)


@np.errstate(all="ignore")
def refine(deviance: Deviance, curves: Curves, nodes: Nodes) -> Nodes:
    """Add nodes until every curve reaches its goal and bends gently between them."""
    for _ in range(_MAX_ROUNDS):
        wanted = (
            splits(curves, nodes, deviance.outliers),
            extensions(curves, nodes),
            retreats(curves, nodes),
        )
        which, starts = map(np.concatenate, zip(*wanted, strict=True))
        if not len(which):
            break
        new = solve_nodes(deviance, curves, which, starts)
        nodes = _without_false_stops(deviance.outliers, nodes.joined(new), new)
    return nodes.take(nodes.valid & np.isfinite(nodes.slopes))


def _without_false_stops(outliers: Outliers | None, nodes: Nodes, new: Nodes) -> Nodes:
    """Forget each failure that a new node has come close to, with no outlier between.

    Only its start was at fault, and the curve would otherwise never pass it.
    """
    if outliers is None or nodes.valid.all():
        return nodes
    width = np.diff(nodes.positions)
    close = (np.diff(nodes.curves) == 0) & (4 * width < np.abs(nodes.positions[1:]))
    close &= np.isin(nodes.positions[:-1], new.positions)
    left = np.flatnonzero(close & nodes.valid[:-1] & ~nodes.valid[1:])
    steps = width[left, None] * nodes.tangents[left]
    clear = outliers.room(nodes.points[left], steps, COSTLY_SCORE) == 1
    return nodes.take(np.delete(np.arange(len(nodes.valid)), left[clear] + 1))
