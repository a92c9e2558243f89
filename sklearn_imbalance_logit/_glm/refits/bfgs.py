"""The BFGS inverse Hessians of many functions at once."""

import numpy as np

from ..._linalg.matrices import row_dots
from ..._linalg.precision import EPS, TINY
from ..._typing import Array

# Updates are stored together until they hold this many values, and copying them to add
# another would cost more than a separate product.
_JOINED_VALUES = 2**15


class Inverses:
    """Each is ``base``, or the identity, plus ``outer(a, b) + outer(b, a)`` a pair."""

    def __init__(self, hessians: Array | None) -> None:
        self.base: Array | None = None
        self.pairs: list[Array] = []
        if hessians is not None:
            self.base = np.linalg.inv(padded(hessians))

    def times(self, vectors: Array) -> Array:
        """Multiply each function's rows of ``vectors``."""
        images = vectors.copy() if self.base is None else vectors @ self.base
        for pairs in self.pairs:
            images += pair_products(pairs, vectors)
        return images

    def keep(self, index: Array) -> None:
        """Drop all but some of the functions."""
        self.base = None if self.base is None else self.base[index]
        self.pairs = [pairs[index] for pairs in self.pairs]

    def update(self, step: Array, change: Array) -> tuple[Array, Array]:
        """Apply the BFGS update wherever the gradient's change shows curvature.

        Returns the new pair, and the earlier inverse's product with the change.
        """
        bend = row_dots(step, change)
        rate = np.where(bend > TINY, 1 / bend, 0)[:, None]
        image = self.times(change[:, None])[:, 0]
        gain = 1 + rate * row_dots(change, image)[:, None]
        pair = np.empty((len(step), 2, step.shape[1]))
        pair[:, 0] = step
        np.multiply(rate, gain / 2 * step - image, out=pair[:, 1])
        if self.pairs and self.pairs[-1][:1].size < _JOINED_VALUES:
            self.pairs[-1] = np.concatenate([self.pairs[-1], pair], axis=1)
        else:
            self.pairs.append(pair)
        return pair, image


def padded(hessians: Array) -> Array:
    """Add to each Hessian the least ridge that rounding calls for."""
    hessians = hessians.copy()
    diagonals = np.einsum("kii->ki", hessians)
    diagonals += 8 * EPS * (1 + diagonals.sum(axis=1, keepdims=True))
    return hessians


def pair_products(pairs: Array, vectors: Array) -> Array:
    """Return what some pairs add to an inverse's products with ``vectors``."""
    shares = vectors @ pairs.transpose(0, 2, 1)
    return shares.take(np.arange(shares.shape[2]) ^ 1, axis=2) @ pairs
