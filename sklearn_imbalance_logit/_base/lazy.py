"""Scoring of Dask collections."""

import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._extras import import_extra
from .._typing import Array
from .._validation.partitions import delayed, known_lengths, pieces_of, row_chunks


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
