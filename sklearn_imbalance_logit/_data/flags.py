"""Sentinels that a flag marks, such as 999999 just where ``is_missing`` is 1.

The flag's slope can cancel the sentinel, so the likelihood does not depend on it. A
prior on the raw slopes would forbid that. So a prior reads each such column with its
median in the sentinel's place.
"""

from functools import partial

import numpy as np
from scipy import sparse

from .._linalg.matrices import dense, product_slices
from .._linalg.precision import EPS
from .._typing import Array, Matrix
from .blocks import Block
from .columns import Columns
from .rows import Rows
from .units import fences, spaced_rows

# A code is a value that recurs. A row or two that are odd in two columns show none:
# taking them for one raised a real set's log loss 3.6-fold.
_FEWEST_ROWS = 5


def flagged_sentinels(
    rows: Rows, columns: Columns, free: Array, per_row: float
) -> tuple[Array, Array, Array]:
    """Return such coordinates, and for each the combination that holds its median.

    Third come every column's such median, above the rounding with which it is held.

    ``free`` are the coordinates that may take part, and a row stores about ``per_row``
    values.
    """
    ends = np.array([columns.low.min(axis=0), columns.high.max(axis=0)])
    pairs = _matching_ends(rows, ends, columns, free)
    found: dict[int, Array] = {}
    held = np.zeros((2, rows.n_columns))
    sample = spaced_rows(rows, per_row) if len(pairs) else None
    for side, flag, end, column in pairs:
        assert sample is not None
        on, off = ends[side, flag], ends[1 - side, flag]
        values = dense(sample.X[:, [column, flag]])
        rest = values[:, 1] == off
        # A flag that is not zero elsewhere needs the intercept.
        if not rest.any() or (off and 0 not in free):
            continue
        (median,), (fence,) = fences(sample.with_columns(values[:, :1]).take(rest))
        if abs(gap := ends[end, column] - median) > fence:
            found[column + 1] = combination = np.zeros(rows.n_columns + 1)
            held[:, column] = median, 4 * EPS * (abs(gap) + abs(median))
            slope = gap / (on - off)
            combination[[0, flag + 1, column + 1]] = slope * off, -slope, 1
    return (
        np.array(list(found), dtype=np.intp),
        np.transpose(list(found.values())),
        held,
    )


def snapped(held: Array, X: Matrix) -> Matrix:
    """Put each median in place of the values that differ from it by rounding alone."""
    if not sparse.issparse(X):
        return np.where(np.abs(X - held[0]) < held[1], held[0], X)
    data = snapped(held[:, X.indices], X.data)
    return sparse.csr_array((data, X.indices, X.indptr), shape=X.shape)


def _matching_ends(rows: Rows, ends: Array, columns: Columns, free: Array) -> Array:
    """List each end of a flag that marks the same rows as an end of another column.

    A row of the result is the flag's end and position, and then the other column's.
    """
    counts = rows.reduce(partial(_counts_at_ends, ends))
    usable = np.isin(np.arange(1, rows.n_columns + 1), free) & (columns.range > 0)
    flags, others = (
        np.argwhere(np.tile(usable & kind, (2, 1)))
        for kind in (columns.two_valued, ~columns.two_valued)
    )
    flags = flags[counts[*flags.T] >= _FEWEST_ROWS]
    first, second = np.nonzero(np.isclose(counts[*flags.T][:, None], counts[*others.T]))
    pairs = np.hstack([flags[first], others[second]])
    if not len(pairs):
        return pairs
    return pairs[rows.reduce(partial(_disagreements, ends, pairs)) == 0]


def _counts_at_ends(ends: Array, block: Block) -> Array:
    X, weights = block.X, block.weights
    if not sparse.issparse(X):
        return np.array([weights @ (X == end) for end in ends])
    each = weights.repeat(np.diff(X.indptr))
    zeros = weights.sum() - np.bincount(X.indices, each, X.shape[1])
    stored = [
        np.bincount(X.indices, each * (X.data == e[X.indices]), len(e)) for e in ends
    ]
    return stored + zeros * (ends == 0)


def _disagreements(ends: Array, pairs: Array, block: Block) -> Array:
    def at_end(X: Matrix, which: Array) -> Array:
        return dense(X[:, which[:, 1]]) == ends[*which.T]

    counts = np.zeros(len(pairs))
    for part in product_slices(len(block), len(pairs)):
        X = block.X[part]
        differ = at_end(X, pairs[:, :2]) != at_end(X, pairs[:, 2:])
        counts += block.weights[part] @ differ
    return counts
