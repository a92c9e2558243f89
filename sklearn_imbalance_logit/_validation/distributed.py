"""Dask collections as training rows and as rows to score."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from .._data.blocks import Block
from .._data.rows import Merge, Result, Rows, add, cut, fold
from .labels import read_labels
from .partitions import (
    Partitions,
    reduce_pieces,
)
from .weights import read_weights


class DaskRows(Rows):
    """Rows that stay on the workers. Each pass reads them anew unless persisted."""

    slow_to_read = True

    def __init__(self, partitions: Partitions, rare_class: Any, n_rows: int) -> None:
        self.partitions = partitions
        self.rare_class = rare_class
        self.n_rows = n_rows
        self.n_columns = partitions.n_columns
        self.transforms: tuple[Callable[[Block], Block], ...] = ()

    def reduce(self, function: Callable[[Block], Result], merge: Merge = add) -> Result:
        work = partial(fold, function, merge, self.coordinates)
        visit = partial(_visit, self.rare_class, self.transforms, work)
        parts = self.partitions
        return reduce_pieces(visit, merge, parts.features, parts.labels, parts.weights)

    def _transformed(self, transform: Callable[[Block], Block]) -> Self:
        rows = copy.copy(self)
        rows.transforms += (transform,)
        return rows


def _visit(
    rare_class: Any,
    transforms: tuple[Callable[[Block], Block], ...],
    work: Callable[[Any], Result],
    X: Any,
    y: Any,
    weight: Any,
) -> Result:
    if X.shape[0]:
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    elif not hasattr(X, "nnz"):
        X = np.empty(X.shape)
    is_event = read_labels(y, X.shape[0]) == rare_class
    blocks: Any = cut(X, is_event, read_weights(weight, X.shape[0]))
    for transform in transforms:
        blocks = map(transform, blocks)
    return work(blocks)
