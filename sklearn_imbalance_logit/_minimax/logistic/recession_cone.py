"""Refits without a penalty, where training rows can be strictly separated.

Along the directions that leave the overlapping rows unchanged, each separated row is
a ray. An added row can be fitted perfectly unless its opposite lies in the cone of
those rays. If it does, the rows on the smallest face that holds it can no longer be
separated, and join the fit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from ..._data.blocks import Block
from ..._glm.cone import nearest_combination
from ..._linalg.matrices import with_ones
from ..._linalg.precision import HALF_PRECISION, TINY
from ..._linalg.rank import null_components
from ..._typing import Array

# Distances among rays of length 1. Under the second, a singular value is rounding.
_ON_FACE = HALF_PRECISION
_SINGULAR = HALF_PRECISION / 64
# Rays that agree to this many decimals are one.
_DECIMALS = int(-np.log10(_SINGULAR)) + 2


@dataclass(frozen=True)
class RecessionCone:
    """The separated training rows, as rays along the recession directions.

    Attributes
    ----------
    directions : its columns span those that leave the overlapping rows unchanged.
    inside : maps components along them to well-scaled ones in the rays' span.
    outside : maps them to the directions in which no training row has any component.
    rays, ray : the distinct rays within that span, and each row's.
    start : finite parameters from which to begin a refit.
    free : the coordinates that are not redundant over all the training rows.
    """

    rows: Block
    directions: Array
    inside: Array
    outside: Array
    rays: Array
    ray: Array
    start: Array
    free: Array

    def moves(self, rows: Array) -> Array:
        """Say which rows' scores change along some recession direction."""
        return np.count_nonzero(null_components(rows, self.directions), axis=1) > 0

    def faces(self, signed: Array) -> list[tuple[Array, Block]]:
        """Group moving rows, negated for the majority, by the rows they bring back.

        A row that is in no group is fitted perfectly.
        """
        components = null_components(signed, self.directions)
        index = np.flatnonzero(~null_components(components, self.outside).any(axis=1))
        if not len(index):
            return []
        targets = -_unit(components[index] @ self.inside)
        examples, kinds = _distinct(targets)
        groups: dict[bytes, tuple[list[int], Array]] = {}
        for kind, example in enumerate(examples):
            face = smallest_face(self.rays, targets[example])
            if face is not None:
                members, _ = groups.setdefault(face.tobytes(), ([], face))
                members.extend(index[kinds == kind])
        return [
            (np.array(members), self.rows.take(np.flatnonzero(face[self.ray])))
            for members, face in groups.values()
        ]


def build_cone(
    rows: Block, directions: Array, start: Array, free: Array
) -> RecessionCone:
    """Reduce the separated rows to their distinct rays."""
    components = null_components(with_ones(rows.X), directions)
    components[~rows.is_event] *= -1
    size = np.abs(components).max(axis=0, initial=0)
    size[size == 0] = 1
    components = _unit(components / size)
    examples, ray = _distinct(components)
    padding = np.zeros((max(len(size) - len(examples), 0), len(size)))
    _, values, axes = np.linalg.svd(np.vstack([components[examples], padding]), False)
    rank = np.count_nonzero(values > _SINGULAR * values.max(initial=0))
    inside, outside = axes[:rank].T / values[:rank], axes[rank:].T
    outside = np.where(np.abs(outside) > _SINGULAR, outside, 0)
    rays = _unit(components[examples] @ inside)
    return RecessionCone(
        rows, directions / size, inside, outside, rays, ray, start, free
    )


def smallest_face(rays: Array, target: Array) -> Array | None:
    """Mark the rays on the least face that holds ``target``, if the cone does."""
    shares, distance = _nearest(rays, target)
    if distance > _ON_FACE:
        return None
    face = shares > _ON_FACE
    while not face.all():
        # Seen along the face, a ray belongs to it if it vanishes or cancels others.
        seen = rays @ null_space(rays[face], rcond=_SINGULAR)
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
    shares = nearest_combination(rays, target)
    return shares, float(np.linalg.norm(shares @ rays - target))


def _unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + TINY)


def _distinct(vectors: Array) -> tuple[Array, Array]:
    _, examples, kinds = np.unique(
        vectors.round(_DECIMALS) + 0.0, axis=0, return_index=True, return_inverse=True
    )
    return examples, kinds.ravel()
