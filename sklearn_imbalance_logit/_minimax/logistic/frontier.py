"""Refits without a penalty, where training rows can be strictly separated.

Along the directions that leave the overlapping rows unchanged, each separated row is
a ray. An added row can be fitted perfectly unless its opposite lies in the cone of
those rays. If it does, the rows on the smallest face that holds it can no longer be
separated, and join the fit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import nnls

from ..._data.blocks import Block
from ..._data.rows import LocalRows
from ..._typing import Array, Matrix

# A component under this share of the terms that were summed to make it is rounding.
_CANCELLED = 1e-6
_ON_FACE = 1e-8


@dataclass(frozen=True)
class Frontier:
    """The separated training rows, signed as in ``BaseFit``.

    Attributes
    ----------
    escape : its columns span the directions that leave the overlapping rows unchanged.
    inside : maps components along ``escape`` to well-scaled ones in the rays' span.
    outside : maps them to the directions in which no training row has any component.
    examples, ray : one row for each distinct ray, and each row's ray.
    start : finite parameters from which to begin a refit.
    free : the coordinates that are not redundant over all the training rows.
    """

    rows: Matrix
    weight: Array | None
    escape: Array
    inside: Array
    outside: Array
    examples: Array
    ray: Array
    start: Array
    free: Array

    def locate(self, added: Array) -> tuple[Array, list[tuple[Array, list[Block]]]]:
        """Sort signed rows by what their refits need.

        Returns a mask of the rows that move along ``escape``, and groups of them with
        the separated rows that join their refits. The other moving rows are fitted
        perfectly.
        """
        drift = _components(added, self.escape)
        moving = np.count_nonzero(drift, axis=1) > 0
        index = np.flatnonzero(moving & ~_components(drift, self.outside).any(axis=1))
        if not len(index):
            return moving, []
        rays = _unit(_components(self.rows[self.examples], self.escape) @ self.inside)
        targets = -_unit(drift[index] @ self.inside)
        examples, kinds = _distinct(targets)
        groups: dict[bytes, tuple[list[int], Array]] = {}
        for kind, example in enumerate(examples):
            face = smallest_face(rays, targets[example])
            if face is not None:
                members, _ = groups.setdefault(face.tobytes(), ([], face))
                members.extend(index[kinds == kind])
        return moving, [
            (np.array(rows), self._on(face)) for rows, face in groups.values()
        ]

    def _on(self, face: Array) -> list[Block]:
        index = np.flatnonzero(face[self.ray])
        weight = None if self.weight is None else self.weight[index]
        block = Block(self.rows[index], weight=weight)
        return LocalRows.of(block).blocks


def build_frontier(
    rows: Matrix, weight: Array | None, escape: Array, start: Array, free: Array
) -> Frontier:
    """Reduce the separated rows to their distinct rays."""
    drift = _components(rows, escape)
    size = np.abs(drift).max(axis=0, initial=0)
    size[size == 0] = 1
    drift = _unit(drift / size)
    examples, ray = _distinct(drift)
    padding = np.zeros((max(len(size) - len(examples), 0), len(size)))
    _, values, axes = np.linalg.svd(np.vstack([drift[examples], padding]), False)
    rank = np.count_nonzero(values > 1e-9 * values.max(initial=0))
    inside, outside = axes[:rank].T / values[:rank], axes[rank:].T
    outside = np.where(np.abs(outside) > 1e-10, outside, 0)
    return Frontier(
        rows, weight, escape / size, inside, outside, examples, ray, start, free
    )


def smallest_face(rays: Array, target: Array) -> Array | None:
    """Mark the rays on the least face that holds ``target``, if the cone does."""
    shares, distance = _nearest(rays, target)
    if distance > _ON_FACE:
        return None
    face = shares > _ON_FACE
    while not face.all():
        # Seen along the face, a ray belongs to it if it vanishes or cancels others.
        seen = rays @ null_space(rays[face], rcond=1e-10)
        face |= np.linalg.norm(seen, axis=1) < _ON_FACE
        others = np.flatnonzero(~face)
        if not len(others):
            break
        lifted = np.column_stack([_unit(seen[others]), np.ones(len(others))])
        shares, distance = _nearest(lifted, np.eye(lifted.shape[1])[-1])
        if distance > _ON_FACE:
            break
        face[others[shares > _ON_FACE]] = True
    return face


def _nearest(rays: Array, target: Array) -> tuple[Array, float]:
    shares = nnls(rays.T, target, maxiter=30 * sum(rays.shape))[0]
    return shares, float(np.linalg.norm(shares @ rays - target))


def _components(rows: Matrix, directions: Array) -> Array:
    components = rows @ directions
    components[np.abs(components) <= _CANCELLED * (abs(rows) @ np.abs(directions))] = 0
    return components


def _unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)


def _distinct(vectors: Array) -> tuple[Array, Array]:
    _, examples, kinds = np.unique(
        vectors.round(11) + 0.0, axis=0, return_index=True, return_inverse=True
    )
    return examples, kinds.ravel()
