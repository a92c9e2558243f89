"""The units in which a prior measures each column."""

from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._linalg.matrices import dense
from .._typing import Array

# A value is wild if the rest of its column has under this share of the deviation.
_WILD = 0.1


def _tame_deviation(data: Dataset) -> Array:
    """Return each column's deviation, leaving out a wild value such as 999999.

    Counted in, such a value would tighten the prior until it flattened the slope.
    """
    columns, deviation = data.columns, data.columns.deviation.copy()
    index = np.flatnonzero((data.spread < deviation / 2) & ~columns.two_valued)
    if len(index):
        ends = np.array([columns.low.min(axis=0), columns.high.max(axis=0)])[:, index]
        total, first, second = data.rows.reduce(partial(_sums_without, index, ends))
        variance = (second / total - (first / total) ** 2).min(axis=0)
        rest = np.sqrt(np.maximum(variance, 0))
        wild = (rest > 0) & (rest < _WILD * deviation[index])
        deviation[index[wild]] = rest[wild]
    return deviation


def _sums_without(index: Array, ends: Array, block: Block) -> tuple[Array, ...]:
    """Sum some columns' powers 0 to 2, once without each of their two extremes."""
    values = dense(block.X[:, index])
    kept = values != ends[:, None]
    values = values * kept
    return block.weights @ kept, block.weights @ values, block.weights @ values**2


def prior_units(data: Dataset) -> Array:
    """Return a two-valued column's range, and two deviations of any other."""
    columns = data.columns
    return np.where(columns.two_valued, columns.range, 2 * _tame_deviation(data))
