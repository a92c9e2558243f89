"""Dask collections as training rows and as rows to score."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .._numerics.blocks import Block
from .._numerics.rows import Merge, Result, Rows, add, cut, fold
from .._numerics.threads import serial_blas
from .._numerics.types import Array
from .extras import import_extra
from .labels import read_labels
from .partitions import (
    Partitions,
    delayed,
    known_lengths,
    pieces_of,
    reduce_pieces,
    row_chunks,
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
        work = partial(fold, function, merge, self.shift)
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
    with serial_blas():
        return work(blocks)


def score_lazily(
    estimator: Any, method: str, X: Any, template: Array, *arguments: Any
) -> Any:
    """Return a Dask array of a method's results, typed like the empty ``template``.

    The model is one task of the graph, so each worker receives it once.
    """
    check_is_fitted(estimator)
    X = row_chunks(estimator, X, reset=False)
    array, model = import_extra("dask.array", "dask"), delayed(copy.copy(estimator))
    score = delayed(partial(_score, method, template, arguments))
    pieces = pieces_of(X)
    lengths = known_lengths(X) or [np.nan] * len(pieces)
    results = [
        array.from_delayed(score(model, piece), (n, *template.shape[1:]), meta=template)
        for piece, n in zip(pieces, lengths, strict=True)
    ]
    return array.concatenate(results)


def _score(
    method: str, template: Array, arguments: tuple, estimator: Any, X: Any
) -> Array:
    return getattr(estimator, method)(X, *arguments) if X.shape[0] else template
