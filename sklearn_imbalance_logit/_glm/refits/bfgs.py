"""The BFGS inverse Hessians of many functions at once."""

import numpy as np

from ..._linalg.matrices import row_dots
from ..._linalg.precision import SUM_ROUNDING, TINY
from ..._typing import Array


class Inverses:
    """Each is ``base``, or the identity, plus ``outer(a, b) + outer(b, a)`` a pair."""

    def __init__(self, hessians: Array | None) -> None:
        self.base: Array | None = None
        self.pairs: Array | None = None
        if hessians is not None:
            size = 1 + np.einsum("kii->k", hessians)
            ridge = SUM_ROUNDING * size[:, None, None] * np.eye(hessians.shape[1])
            self.base = np.linalg.inv(hessians + ridge)

    def times(self, vectors: Array) -> Array:
        """Multiply each function's rows of ``vectors``."""
        images = vectors if self.base is None else vectors @ self.base
        if self.pairs is None:
            return images
        shares = vectors @ self.pairs.transpose(0, 2, 1)
        partners = np.arange(shares.shape[2]) ^ 1
        return images + shares.take(partners, axis=2) @ self.pairs

    def keep(self, index: Array) -> None:
        """Drop all but some of the functions."""
        self.base, self.pairs = (
            None if part is None else part[index] for part in (self.base, self.pairs)
        )

    def update(self, step: Array, change: Array) -> None:
        """Apply the BFGS update wherever the gradient's change shows curvature."""
        bend = row_dots(step, change)
        rate = np.where(bend > TINY, 1 / bend, 0)[:, None]
        image = self.times(change[:, None])[:, 0]
        gain = 1 + rate * row_dots(change, image)[:, None]
        other = rate * (gain / 2 * step - image)
        earlier = [] if self.pairs is None else [self.pairs]
        self.pairs = np.concatenate([*earlier, step[:, None], other[:, None]], axis=1)
