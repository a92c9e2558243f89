"""Penalties on ``theta``."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from .._data.basis import SUSPECT
from .._data.coordinates import RAW
from .._data.dataset import Dataset
from .._data.subspace import NARROW
from .._linalg.factor import MAX_MATRIX_WIDTH, Cholesky
from .._linalg.matrices import dense, scale_rows, squared
from .._typing import Array, Matrix

# Gelman and others (2008), for a slope in the tame ``Dataset.units``.
WEAK_PRIOR_DEVIATION = 2.5


class Penalty(ABC):
    """What is added to a loss. A penalty that is zero everywhere is false."""

    name: ClassVar[str] = "ridge"
    # Whether ``terms`` needs the loss's Hessian at every evaluation.
    needs_hessian: ClassVar[bool] = False

    @property
    def information(self) -> Array | float:
        """What it adds to the bread and the meat of a sandwich, as a prior does."""
        return 0.0

    @abstractmethod
    def terms(self, theta: Array, hessian: Array | None) -> tuple[float, Array, Array]:
        """Return the value, the gradient and the Hessian.

        ``hessian`` is the loss's. Without it, only the Hessian's diagonal is returned.
        """


@dataclass(frozen=True)
class Ridge(Penalty):
    """``sum(precision * (mixing @ theta)**2) / 2``. None stands for the identity."""

    precision: Array
    mixing: Matrix | None = None

    def __bool__(self) -> bool:
        return bool(np.count_nonzero(self.precision))

    def gradient(self, theta: Array) -> Array:
        """Return the gradient at ``theta``, or at each of its rows."""
        if self.mixing is None:
            return self.precision * theta
        return (self.precision * (theta @ self.mixing.T)) @ self.mixing

    @cached_property
    def diagonal(self) -> Array:
        if self.mixing is None:
            return self.precision
        return self.precision @ (self.mixing * self.mixing)

    @cached_property
    def matrix(self) -> Array:
        if self.mixing is None:
            return np.diag(self.precision)
        return dense(self.mixing.T @ scale_rows(self.mixing, self.precision))

    @cached_property
    def information(self) -> Array | float:
        return self.matrix if self.precision.any() else 0.0

    def terms(self, theta: Array, hessian: Array | None) -> tuple[float, Array, Array]:
        gradient = self.gradient(theta)
        second = self.diagonal if hessian is None else np.asarray(self.information)
        return theta.dot(gradient) / 2, gradient, second


def ridge(data: Dataset, precision: Array | float, on: Dataset | None = None) -> Ridge:
    """Return a ridge that spares the intercept and the offset.

    It acts on the raw columns' slopes, or on those of the same data read as ``on``.
    """
    precisions = np.zeros(data.rows.n_columns + 1)
    precisions[1:] = precision
    precisions[data.held != 0] = 0
    base = RAW if on is None else on.rows.coordinates
    mixing = data.rows.coordinates.mixing_from(base) if precisions.any() else None
    return Ridge(precisions, mixing)


def weak_prior(data: Dataset, slopes: Array | None = None) -> Ridge:
    """Return N(0, 2.5**2) on each slope, whatever the units of its column.

    It may leave out those that ``slopes`` does not mark.
    """
    columns = data.unmixed.for_prior
    if slopes is not None and columns.two_valued[slopes].all():
        units = columns.columns.range * slopes
    else:
        units = columns.units.tame
    return ridge(data, (units / WEAK_PRIOR_DEVIATION) ** 2, columns)


def loses_digits(data: Dataset, penalty: Ridge, free: Array) -> bool:
    """Say whether some columns are so nearly redundant that a ridge is no help."""
    if data.rows.n_columns > MAX_MATRIX_WIDTH:
        return False
    # A logistic curvature is at most a quarter. Of many columns, the Gram matrix is
    # formed only if the ridge leaves any doubt.
    if data.rows.n_columns > NARROW:
        diagonal = data.rows.reduce(lambda block: block.weights @ squared(block.X)) / 4
        if ((SUSPECT * diagonal <= penalty.precision[1:]) | (data.held[1:] != 0)).all():
            return False
    return Cholesky(data.grams.sum(axis=0) / 4 + penalty.matrix, free).pivot < SUSPECT
