"""Which terms have no finite estimate, which way they run, and what bounds them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._glm.losses import LimitLoss
from .._linalg.factor import Factor
from .._linalg.matrices import dense, scale_rows, shifted
from .._typing import Array
from .likelihood import DROPS, profile_by_refits, profile_of_level
from .regime import Fit

# Work is rows x columns x terms. Up to the first figure every term is profiled by
# refits. Past it levels get a closed form, and past the second the rest stay unbounded.
_LITTLE_WORK = 1e6
_MOST_WORK = 1e9
_MOST_TERMS = 100


@dataclass(frozen=True)
class Divergence:
    """The diverging coordinates of ``theta``, with the intercept on the raw columns.

    Attributes
    ----------
    side : +1 or -1 for a term that can run off only that way, and otherwise 0.
    table : the other end of each term's interval, at each of ``DROPS``.
    escape : its columns span the directions in which the fit can run off.
    oriented : whether it can run off along each of them only forwards.
    """

    terms: Array
    side: Array
    table: Array
    escape: Array
    oriented: bool


def diverging_terms(data: Dataset, fit: Fit) -> Array:
    """Return the coordinates that the overlapping rows leave undetermined."""
    escape = fit.separation.recession_directions
    moved = abs(escape).sum(axis=1) > 0
    if data.rows.coordinates.shift is not None and fit.separation.fit is not None:
        raw = np.concatenate([[1], -data.rows.coordinates.shift])
        moved[0] = (np.abs(raw @ escape) > 1e-9 * (np.abs(raw) @ abs(escape))).any()
    return np.flatnonzero(moved)


def describe_divergence(data: Dataset, fit: Fit, rank: int) -> Divergence:
    """Bound every diverging term, as far as that is affordable."""
    separation, free = fit.separation, fit.objective.free
    terms, escape = diverging_terms(data, fit), dense(separation.recession_directions)
    side = np.zeros(len(escape), dtype=int)
    table = np.full((len(escape), len(DROPS)), np.nan)
    work = data.rows.n_rows * len(free) * len(terms)
    n_columns = np.count_nonzero(separation.one_sided)
    oriented = False
    if not fit.weak_prior:
        escape = escape[:, :0]
    elif len(free) > rank + 1:
        terms, escape = free, np.eye(len(escape))[:, free]
    elif separation.fit is not None and n_columns == escape.shape[1] > 0:
        oriented = _sides_of_columns(data, fit, side, table, work > _LITTLE_WORK)
    elif work <= _MOST_WORK and 0 < len(terms) <= _MOST_TERMS:
        side[terms] = np.sign(fit.solution.theta[terms])
        if escape.shape[1] == 1 and side.any():
            oriented, escape = True, escape * np.sign(side @ escape)
    if data.rows.coordinates.shift is not None:
        side[0] = 0
    left = np.flatnonzero((side != 0) & np.isnan(table[:, 0]))
    if data.rows.n_rows * len(free) * len(left) <= _MOST_WORK:
        for term in left.tolist():
            table[term] = profile_by_refits(data, fit, term, side[term])
    return Divergence(terms, side[terms], table[terms], escape, oriented)


def _sides_of_columns(
    data: Dataset, fit: Fit, side: Array, table: Array, closed_form: bool
) -> bool:
    """Fill in ``side``, and ``table`` if asked, when single columns explain it all.

    Only rows that no other column separates hold a column back.
    """
    separation, plain = fit.separation, fit.separation.fit
    assert plain is not None
    columns = np.flatnonzero(separation.one_sided)
    limit = isinstance(fit.objective.loss, LimitLoss)
    intercept = dense(separation.recession_directions[[0]])[0]
    usual = -intercept * separation.one_sided[columns]
    sums = partial(_level_sums, columns - 1, usual, plain.theta, limit)
    weight, events, squares, moments = data.rows.reduce(sums)
    held = weight > 0
    side[columns] = separation.one_sided[columns] * held
    if held.all() and not closed_form and intercept.min() * intercept.max() >= 0:
        side[0] = np.sign(intercept.sum())
    factor = plain.point.curvature
    if closed_form and isinstance(factor, Factor):
        expected = moments[:, 0]
        levels = (
            data.columns.two_valued[columns - 1] & (squares > 0) & np.isfinite(squares)
        )
        for i in np.flatnonzero(levels & ((events == 0) | (events == weight))):
            term, mean = columns[i], moments[i] / expected[i]
            size = 1e12 if limit else expected[i] ** 2 / squares[i]
            bound = profile_of_level(expected[i], size, mean @ factor.solve(mean))
            table[term] = -side[term] * bound / data.columns.range[term - 1]
    return bool(held.all())


def _level_sums(
    columns: Array, usual: Array, theta: Array, limit: bool, block: Block
) -> tuple[Array, Array, Array, Array]:
    """Sum, for each column, the rows in which it alone lacks its ``usual`` value.

    Returns their weight, their events' weight, and, with the odds of the label that
    each row does not have, the sums of its square and of its product with ``[1, x]``.
    """
    member = shifted(block.X[:, columns], usual if usual.any() else None) != 0
    alone = (member.sum(axis=1) == 1) & ~(block.is_event & limit)
    index = np.flatnonzero(alone & (block.weights > 0))
    member, rows = sparse.csr_array(member[index], dtype=float), block.take(index)
    odds = np.exp(rows.scores(theta) * np.where(rows.is_event, -1, 1))
    mass = scale_rows(member, rows.weights * odds).T
    moments = np.column_stack([mass.sum(axis=1), dense(mass @ rows.X)])
    weight = rows.weights
    return weight @ member, (weight * rows.is_event) @ member, mass @ odds, moments
