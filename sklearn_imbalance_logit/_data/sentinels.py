"""Columns whose wild values other columns have too, as a sentinel's flag does.

A balanced Gram matrix may not show that they are nearly redundant. A Hessian does,
unless those rows are fitted perfectly, and then has no digits left for the other rows.
"""

from functools import partial

import numpy as np

from .._linalg.factor import Factor
from .._linalg.rank import independent, null_vectors, without
from .._typing import Array
from .balance import SUSPECT, USABLE, balanced_gram, residual_sums
from .dataset import Dataset
from .rows import Rows


def shared_wild_values(
    data: Dataset, candidates: Array, gram: Array, magnitude: Array
) -> tuple[Array, Array]:
    """Return such columns, and for each the combination that cancels those values.

    ``gram`` is balanced, and ``magnitude`` holds its columns' lengths before any shift.
    """
    columns, rows, balance = data.columns, data.rows, data.spread
    wildness = np.append(0, ~columns.two_valued * columns.range / data.spread)
    is_wild = wildness**2 > 1 / SUSPECT
    if is_wild.any():
        balance = np.full(rows.n_columns, np.inf)
        gram = balanced_gram(rows, balance)
    # In a column that is mostly zero, a sentinel may be the typical other value.
    is_flag = np.append(True, columns.two_valued)
    flags = independent(gram, candidates[is_flag[candidates]], SUSPECT)
    others = gram[:, ~is_flag]
    explained = (others * Factor(gram, flags).solve(others)).sum(axis=0)
    is_wild[~is_flag] |= explained > (1 - SUSPECT) * gram.diagonal()[~is_flag]
    if not len(wild := candidates[is_wild[candidates]]):
        return wild, np.empty(0)
    # With the wildest first, none takes on more of another than its own spread.
    order = np.append(without(candidates, wild), wild[np.argsort(-wildness[wild])])
    kept = independent(gram, order, SUSPECT)
    if not len(wild := without(wild, kept)):
        return wild, np.empty(0)
    null = _cancelling(rows, balance, gram, kept, wild)
    left = rows.reduce(partial(residual_sums, data.spread, null))[1]
    floor = (max(USABLE, data.precision) * (magnitude @ np.abs(null))) ** 2
    real = independent(left, np.arange(len(left)), SUSPECT, floor)
    return wild[real], null[:, real]


def _cancelling(
    rows: Rows, spread: Array, gram: Array, kept: Array, wild: Array
) -> Array:
    """Cancel wild values to the last digit, and leave the other rows' as they are."""
    parts = gram.diagonal()[:, None] * null_vectors(gram, kept, wild) ** 2
    kept = kept[(parts[kept] > SUSPECT * gram.diagonal()[wild]).any(axis=1)]
    null = null_vectors(gram, kept, wild)
    cross = rows.reduce(partial(residual_sums, spread, null))[0]
    return null - Factor(gram, kept).solve(cross)
