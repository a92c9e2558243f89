"""Each group's leverage: Mancl and DeRouen's correction, and degrees of freedom.

In coordinates that whiten the Hessian, a group's own Hessian ``A`` has eigenvalues, its
leverages, between 0 and 1. Without the group, one Newton step moves the fit by
``inv(I - A) @ score``. A leverage of 1 marks a direction that the group decides alone,
as it does its own dummy's slope. Nothing varies between the groups there.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.groups import membership
from .._linalg.matrices import dense, product_slices, row_dots, scale_rows, slices
from .._linalg.precision import HALF_PRECISION, THIRD_PRECISION, TINY
from .._typing import Array, Matrix

# While a group's leverages sum to under this, ``I + A`` is the inverse of ``I - A`` to
# within a quarter of a per cent. With many small groups, that makes a fit 15 times as
# fast as decomposing each.
_LIGHT = 0.05
# The most values of eigenvectors that a model keeps, and that a batch of tests holds.
_STORED_VALUES, _BATCH_VALUES = 2**18, 2**20
# Two groups' parts in a variance are correlated enough to matter only among the largest
# few, for each combination that is tested.
_CORRELATED_GROUPS = 16


class Spectrum(NamedTuple):
    """A group's position, its number of rows, and its leverages with their vectors."""

    group: int
    n_rows: int
    values: Array
    vectors: Array

    @property
    def is_own(self) -> Array:
        return self.values > 1 - THIRD_PRECISION

    @property
    def gains(self) -> Array:
        """The eigenvalues of ``inv(I - A) - I``: zero in a group's own directions."""
        shared = self.values * ~self.is_own
        return shared / (1 - shared)


@dataclass(frozen=True)
class GroupHessians:
    """The groups' Hessians, as rows that are scaled by the roots of their curvatures.

    Attributes
    ----------
    places : the position of each row's group.
    members : sums the rows of each group.
    traces : the sum of each group's leverages.
    spectra : of the groups that are not light.
    """

    rows: Matrix
    whitener: Array
    places: Array
    members: Matrix
    traces: Array
    spectra: list[Spectrum]

    @classmethod
    def of(cls, rows: Matrix, whitener: Array, places: Array) -> "GroupHessians":
        """Decompose the heavy groups. Every position must have a row."""
        members = membership(places)[1]
        whitened = (rows[p] @ whitener for p in product_slices(*rows.shape))
        traces = members @ np.concatenate([row_dots(each, each) for each in whitened])
        ends, spectra = members.indptr, []
        for group in np.flatnonzero(traces > _LIGHT).tolist():
            white = rows[members.indices[ends[group] : ends[group + 1]]] @ whitener
            spectra.append(Spectrum(group, len(white), *_eigenpairs(white)))
        return cls(rows, whitener, places, members, traces, spectra)

    def steps(self, scores: Array) -> Array:
        """Return the move without each group, from its score. Both are whitened."""
        first, rows = scores @ self.whitener.T, self.rows
        parts = product_slices(*rows.shape)
        changes = [row_dots(rows[p], first[self.places[p]]) for p in parts]
        images = dense(self.members @ scale_rows(rows, np.concatenate(changes)))
        excess = images @ self.whitener
        for each in self.spectra:
            along = each.vectors @ scores[each.group]
            excess[each.group] = (each.gains * along) @ each.vectors
        return scores + excess


def _eigenpairs(white: Array) -> tuple[Array, Array]:
    """Return those of ``white.T @ white`` that are not zero, the largest first."""
    tall = len(white) >= white.shape[1]
    values, vectors = np.linalg.eigh(white.T @ white if tall else white @ white.T)
    kept = np.flatnonzero(values > HALF_PRECISION)[::-1]
    values, vectors = values[kept], vectors.T[kept]
    return values, vectors if tall else vectors @ white / np.sqrt(values)[:, None]


@dataclass(frozen=True)
class GroupLeverages:
    """The largest leverages, from which any test's degrees of freedom follow.

    Attributes
    ----------
    whitener : maps the vectors' coordinates to the parameters.
    values, vectors : the same number for each of some groups, padded with zeros.
    shares : those groups' parts in the leverage that is not listed.
    others : the sum of the squares of the other groups' parts in it.
    """

    whitener: Array
    values: Array
    vectors: Array
    shares: Array
    others: float

    @classmethod
    def of(cls, hessians: GroupHessians, n_groups: int) -> "GroupLeverages":
        """Keep what fits. A group of one row is left out, as it would show that row."""
        width = hessians.whitener.shape[1]
        listed = [each for each in hessians.spectra if each.n_rows > 1]
        listed.sort(key=lambda each: -each.values[0])
        listed = listed[: _STORED_VALUES // width]
        rank = max((len(each.values) for each in listed), default=0)
        rank = min(rank, _STORED_VALUES // (width * len(listed) or 1))
        values = np.zeros((len(listed), rank))
        vectors = np.zeros((*values.shape, width))
        for i, each in enumerate(listed):
            count = min(len(each.values), rank)
            values[i, :count], vectors[i, :count] = (
                each.values[:rank],
                each.vectors[:rank],
            )
        groups, rest = [each.group for each in listed], hessians.traces.copy()
        rest[groups] -= values.sum(axis=1)
        # With nothing left over, all the groups count alike.
        rest = np.maximum(rest, 0) + THIRD_PRECISION / n_groups
        rest /= rest.sum()
        others = float(np.square(np.delete(rest, groups)).sum())
        return cls(hessians.whitener, values, vectors, rest[groups], others)

    def of_each(self, combinations: Matrix) -> Array:
        """Return Bell and McCaffrey's (2002) degrees for each row of combinations."""
        held = (len(self.values) + 1) * self.whitener.shape[1] + _CORRELATED_GROUPS**2
        parts = slices(combinations.shape[0], _BATCH_VALUES // held + 1)
        tests = ((combinations[part] @ self.whitener)[:, None] for part in parts)
        return np.concatenate([self._degrees(each) for each in tests])

    def of_all(self, combinations: Array) -> float:
        """Return the degrees of Hotelling's law for a joint test of the combinations.

        They match the variance of its covariance, as in Pustejovsky and Tipton (2018).
        """
        return float(self._degrees((combinations @ self.whitener)[None])[0])

    def _degrees(self, tests: Array) -> Array:
        """Take an array of tests by combinations by whitened coordinates."""
        count, size, width = tests.shape
        (n_listed, rank), values = self.values.shape, self.values[:, None, None]
        along = tests.reshape(-1, width) @ self.vectors.mT
        along = along.reshape(n_listed, count, size, rank)
        # The variance in a group's own directions comes from its rows, and is steady.
        is_own = values > 1 - THIRD_PRECISION
        moved = along * (values * ~is_own / (1 - values * ~is_own))
        own = ((along * is_own) @ along.mT).sum(axis=0)
        rest = tests @ tests.mT - ((along * values) @ along.mT).sum(axis=0)
        # Each group's part in the expected covariance, by which the tests are scaled.
        parts = moved @ along.mT + self.shares[:, None, None, None] * rest
        total = parts.sum(axis=0) + (1 - self.shares.sum()) * rest + own
        scale = np.linalg.inv(np.linalg.cholesky(total + TINY * np.eye(size)))
        parts, rest = scale @ parts @ scale.mT, scale @ rest @ scale.mT
        variance = _spread(parts).sum(axis=0) + self.others * _spread(rest)
        variance += self._cross_spread(scale @ moved)
        return size * (size + 1) / np.maximum(variance, HALF_PRECISION)

    def _cross_spread(self, moved: Array) -> Array:
        """Return what the correlation between the groups' residuals adds."""
        n_listed, count, size, rank = moved.shape
        most = min(n_listed, _CORRELATED_GROUPS * size, int(_BATCH_VALUES**0.5) // size)
        top = np.argsort(-np.square(moved).sum(axis=(2, 3)), axis=0)[:most].T
        images = moved.reshape(n_listed, count * size, rank) @ self.vectors
        width = images.shape[-1]
        images = images.reshape(n_listed, count, size, width)
        images = images[top, np.arange(count)[:, None]].reshape(
            count, most * size, width
        )
        pairs = (images @ images.mT).reshape(count, most, size, most, size)
        spreads = _spread(pairs.transpose(0, 1, 3, 2, 4))
        return (spreads * (1 - np.eye(most))).sum(axis=(1, 2))


def _spread(covariances: Array) -> Array:
    """Return the total variance of the products of normal vectors that covary so."""
    squares = np.einsum("...ij,...ji", covariances, covariances)
    return squares + np.einsum("...ii", covariances) ** 2
