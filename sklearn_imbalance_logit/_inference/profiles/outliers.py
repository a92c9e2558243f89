"""High-leverage outliers, such as a row that holds 999999, as a profile meets them.

Such a row has no loss until a step brings its score near zero, and a huge one just
beyond. Near there it supplies nearly all the curvature, which hides from Newton's
decrement whatever could be gained by moving away. Bounds are wrong unless steps allow
for that.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._linalg.matrices import row_dots
from ..._typing import Array

# One standard error moves such a row's score by more than the root of this.
OUTLIER_VARIANCE = 100.0


@dataclass(frozen=True)
class Outliers:
    """Whitened rows, signed so that a high score is a high loss."""

    rows: Array
    weights: Array
    scores: Array

    def _curvatures(self, scores: Array) -> Array:
        return self.weights * np.exp(-np.abs(scores))

    @cached_property
    def _variances(self) -> Array:
        return row_dots(self.rows, self.rows)

    @property
    def mislead_bfgs(self) -> bool:
        """Whether one is sheer, or they give most of some direction's curvature."""
        if self._variances.max() > OUTLIER_VARIANCE**3:
            return True
        roots = self.rows * np.sqrt(self._curvatures(self.scores))[:, None]
        return bool(np.vdot(roots, roots) > 0.9 and np.linalg.norm(roots, 2) ** 2 > 0.9)

    def room(self, points: Array, steps: Array, score: float) -> Array:
        """Return the share of each step that takes no row far past ``score``."""
        gaps = np.maximum(score - points @ self.rows.T - self.scores, 1)
        return 1 / np.maximum((steps @ self.rows.T / gaps).max(axis=1), 1)

    def are_settled(self, points: Array, steps: Array) -> Array:
        """Say which steps leave the outliers that they touch about where they are."""
        curvatures = self._curvatures(points @ self.rows.T + self.scores)
        touched = curvatures * self._variances > 1
        return np.abs(steps @ self.rows.T * touched).max(axis=1) < 0.5
