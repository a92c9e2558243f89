"""Penalties on ``theta``."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from .._data.dataset import Dataset
from .._linalg.matrices import dense, scale_rows
from .._typing import Array, Matrix

# Gelman and others (2008), for a slope in the tame ``Dataset.units``.
WEAK_PRIOR_DEVIATION = 2.5


class Penalty(ABC):
    """What is added to a loss. A penalty that is zero everywhere is false."""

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

    @property
    def information(self) -> Array:
        return self.matrix

    def terms(self, theta: Array, hessian: Array | None) -> tuple[float, Array, Array]:
        gradient = self.gradient(theta)
        second = self.diagonal if hessian is None else self.matrix
        return theta.dot(gradient) / 2, gradient, second


def ridge(data: Dataset, precision: Array | float) -> Ridge:
    """Return a ridge on the raw columns' slopes, sparing the intercept and offset."""
    precisions = np.zeros(data.rows.n_columns + 1)
    precisions[1:] = precision
    precisions[data.held != 0] = 0
    return Ridge(precisions, data.rows.coordinates.mixing if precisions.any() else None)


def weak_prior(data: Dataset, slopes: Array | None = None) -> Ridge:
    """Return N(0, 2.5**2) on each slope, whatever the units of its column.

    It may leave out those that ``slopes`` does not mark.
    """
    columns = data.unmixed
    if slopes is not None and columns.two_valued[slopes].all():
        units = columns.columns.range * slopes
    else:
        units = columns.units.tame
    return ridge(data, (units / WEAK_PRIOR_DEVIATION) ** 2)
