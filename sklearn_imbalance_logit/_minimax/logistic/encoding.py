"""The columns in which a problem is fitted and its rows are scored."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..._data.coordinates import RAW, Coordinates
from ..._data.embedding import NARROW, Embedding, embed
from ..._glm.reduction import SPARSE_COST
from ..._glm.refits.base_fit import MAX_DENSE_WIDTH
from ..._linalg.factor import MAX_MATRIX_WIDTH
from ..._linalg.matrices import beside, dense, shifted, shrunk, with_ones
from ..._typing import Array, Matrix
from ..._validation.limits import LARGEST_QUERY
from .problem import Problem

# Narrow rows are faster dense, and are made so if they then hold no more than this.
_DENSE_VALUES = 2**22


@dataclass(frozen=True)
class Encoding:
    """From the raw columns to a fit's own, in the order of these attributes.

    Attributes
    ----------
    imputation : puts medians in place of the sentinels that flags mark.
    offset : a column that is set aside, and comes back as the last.
    scale : multiplies the others, so that one ridge suits them all.
    embedding : leaves out what no training row has.
    coordinates : keep the digits of sums.
    """

    imputation: Coordinates
    offset: int | None
    scale: Array | None
    embedding: Embedding
    coordinates: Coordinates = RAW

    def split(self, X: Matrix) -> tuple[Matrix, Matrix | None]:
        """Return the scaled columns, and the offset's."""
        offsets = None
        X = X if self.imputation.mixing is None else self.imputation.apply(X)
        if self.offset is not None:
            others = np.delete(np.arange(X.shape[1]), self.offset)
            X, offsets = X[:, others], dense(X[:, [self.offset]])
        if self.scale is None:
            return X, offsets
        if sparse.issparse(X):
            parts = X.data * self.scale[X.indices], X.indices, X.indptr
            return sparse.csr_array(parts, shape=X.shape), offsets
        return X * self.scale, offsets

    def queries(self, X: Matrix) -> Array:
        """Return rows to be scored, dense and with the intercept's column."""
        X, offsets = self.split(shrunk(shifted(X, None), LARGEST_QUERY)[0])
        X = X if self.scale is None else shrunk(X, LARGEST_QUERY)[0]
        X = _joined(dense(self.embedding.apply(X)), offsets)
        return with_ones(self.coordinates.apply(X))

    def raw(self, theta: Array) -> Array:
        """Return a fit's intercept and slopes on the raw columns."""
        theta = self.coordinates.raw(theta)
        slopes = self.embedding.lift(theta[1 : None if self.offset is None else -1])
        slopes = slopes if self.scale is None else slopes * self.scale
        if self.offset is not None:
            slopes = np.insert(slopes, self.offset, 1)
        return self.imputation.raw(np.append(theta[0], slopes))

    def from_raw(self, theta: Array) -> Array:
        """Undo ``raw``."""
        theta = self.imputation.from_raw(theta)
        slopes = theta[1:] if self.offset is None else np.delete(theta[1:], self.offset)
        if self.scale is not None:
            slopes = slopes / np.where(self.scale > 0, self.scale, np.inf)
        held = [] if self.offset is None else [1.0]
        parts = theta[:1], self.embedding.lower(slopes), held
        return self.coordinates.from_raw(np.concatenate(parts))


def encode(problem: Problem) -> tuple[Encoding, Matrix, float]:
    """Return an encoding in raw coordinates, the rows under it, and their ridge."""
    precision, scale = problem.slope_precision, None
    if isinstance(precision, np.ndarray):
        if problem.offset is not None:
            precision = np.delete(precision, problem.offset)
        precision, scale = 1.0, precision**-0.5
    imputation = Coordinates(mixing=problem.imputation)
    encoding = Encoding(imputation, problem.offset, scale, Embedding())
    X, offsets = encoding.split(problem.X)
    X = _in_fastest_layout(X)
    if precision:
        most_rows = MAX_MATRIX_WIDTH if sparse.issparse(X) else MAX_DENSE_WIDTH - 1
        embedding, X = embed(X, problem.weight, precision, most_rows)
        encoding, X = replace(encoding, embedding=embedding), _in_fastest_layout(X)
    return encoding, _joined(X, offsets), float(precision)


def _in_fastest_layout(X: Matrix) -> Matrix:
    """Store rows as their values suggest, however the caller stored them."""
    is_sparse, size = sparse.issparse(X), X.shape[0] * X.shape[1]
    if X.shape[1] <= NARROW and not (is_sparse and size > _DENSE_VALUES):
        return dense(X)
    if SPARSE_COST * np.count_nonzero(X.data if is_sparse else X) >= size:
        return dense(X)
    return sparse.csr_array(X, dtype=np.float64)


def _joined(X: Matrix, column: Array | None) -> Matrix:
    return X if column is None else beside(X, column)
