"""What defines a fitted logistic Sample Minimax Predictor, and is saved of it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._data.blocks import Block, join
from ..._data.rows import Rows
from ..._linalg.matrices import squared
from ..._typing import Array, Matrix


@dataclass(frozen=True)
class Problem:
    """Training rows, a penalty, and how a row to be scored joins them.

    A fit minimises the weighted log loss plus ``sum(precision * theta**2) / 2``. An
    infinite precision holds its coefficient at zero.

    Attributes
    ----------
    X, is_event, weight : the rows of positive weight. None is a weight of 1 each.
    slope_precision : one for all the columns, or one for each.
    offset : the column whose slope is held at 1.
    start : the intercept and slopes from which the fit and its refits are sought.
    added_weight : the weight at which a row to be scored is added.
    penalty_share : the part of a refit's penalty that counts against its label.
    log_odds_shift : what is added to the rule's log-odds of an event.
    imputation : if any, the penalty is on the slopes of ``[1, x] @ imputation``.
    """

    X: Matrix
    is_event: Array
    weight: Array | None
    slope_precision: Array | float
    intercept_precision: float
    offset: int | None = None
    start: Array | None = None
    added_weight: float = 1.0
    penalty_share: float = 0.0
    log_odds_shift: float = 0.0
    imputation: Matrix | None = None

    @property
    def total_weight(self) -> float:
        return len(self.is_event) if self.weight is None else float(self.weight.sum())


def copy_rows(rows: Rows) -> Block:
    """Return a copy of the rows of positive weight, which is None if all are 1."""
    block = join(rows.reduce(_present))
    X = block.raw if sparse.issparse(block.raw) else np.ascontiguousarray(block.raw)
    weight = None if (block.weights == 1).all() else block.weights
    return Block(X, block.is_event, weight, block.groups, leaving=block.leaving)


def _present(block: Block) -> list[Block]:
    return [block.take(np.flatnonzero(block.weights))]


def largest_row_norm(rows: Rows, offset: int | None, intercept: bool) -> float:
    """Return the longest row's length, with an intercept's column and no offset's."""
    counted = np.arange(rows.n_columns) != offset

    def largest_square(block: Block) -> float:
        return ((squared(block.X) @ counted) * (block.weights > 0)).max(initial=0)

    return np.sqrt(rows.reduce(largest_square, max) + intercept)
