"""The one change of coordinates, from a matrix of terms to a solver's and back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from .._linalg.matrices import shifted
from .._typing import Array, Matrix
from .subspace import Subspace


@dataclass(frozen=True)
class Coordinates:
    """A row is read as ``[1, x - shift] @ mixing``, so that sums keep their digits.

    ``mixing`` is a sparse array. It is the identity, except that it replaces each
    nearly redundant column by what the others leave of it. For a ridge on wide data,
    ``x`` is first taken to a ``subspace``.
    """

    shift: Array | None = None
    mixing: Matrix | None = None
    subspace: Subspace | None = None

    def apply(self, X: Matrix) -> Matrix:
        """Return the rows in float64, without the column of ones."""
        X = shifted(X if self.subspace is None else self.subspace.apply(X), self.shift)
        if self.mixing is None:
            return X
        linear, origin = self._affine
        X = shifted(X @ linear, origin)
        return sparse.csr_array(X) if sparse.issparse(X) else X

    @cached_property
    def _affine(self) -> tuple[Matrix, Array]:
        assert self.mixing is not None
        return self.mixing[1:, 1:], -self.mixing[[0], 1:].toarray()[0]

    @property
    def is_mixed(self) -> Array:
        """Mark the coordinates that ``mixing`` has replaced."""
        assert self.mixing is not None
        return np.diff(self.mixing.tocsc().indptr) > 1

    def unmixed(self, theta: Matrix) -> Matrix:
        """Map parameters, or columns of them, to those of ``[1, x - shift]``."""
        return theta if self.mixing is None else self.mixing @ theta

    def raw(self, theta: Array) -> Array:
        """Map parameters, or columns of them, to those of ``[1, x]``."""
        theta = np.array(self.unmixed(theta))
        if self.shift is not None:
            theta[0] -= self.shift @ theta[1:]
        return theta if self.subspace is None else self.subspace.raw(theta)

    def from_raw(self, theta: Array) -> Array:
        """Undo ``raw``."""
        theta = (
            np.array(theta) if self.subspace is None else self.subspace.from_raw(theta)
        )
        if self.shift is not None:
            theta[0] += self.shift @ theta[1:]
        if self.mixing is None:
            return theta
        return sparse.linalg.spsolve(self.mixing.tocsc(), theta).reshape(theta.shape)

    def mixing_from(self, base: "Coordinates") -> Matrix | None:
        """Return what maps parameters to those of ``base``. None is the identity."""
        if base.mixing is None:
            return self.mixing
        if base.mixing is self.mixing:
            return None
        own = (
            sparse.eye_array(base.mixing.shape[0])
            if self.mixing is None
            else self.mixing
        )
        return sparse.csr_array(sparse.linalg.spsolve(base.mixing.tocsc(), own.tocsc()))

    def mixed(self, columns: Array, combinations: Array) -> "Coordinates":
        """Replace some coordinates by combinations of all the present ones."""
        step = np.eye(len(combinations))
        step[:, columns] = combinations
        return replace(self, mixing=sparse.csr_array(self.unmixed(step)))


RAW = Coordinates()
