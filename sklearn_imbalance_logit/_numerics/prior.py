"""Ridge penalties, as one precision for each coordinate of ``theta``."""

import numpy as np

from .survey import Survey
from .types import Array

WEAK_PRIOR_DEVIATION = 2.5


def ridge(n_columns: int, C: float) -> Array:
    """Return ``1 / C`` on each slope, and nothing on the intercept."""
    return np.concatenate([[0], np.full(n_columns, 1 / C)])


def weak_prior(data: Survey) -> Array:
    """Return N(0, 2.5**2) on each slope, in units that do not depend on the column's.

    A two-valued column is measured by its range, and any other by two deviations.
    """
    columns = data.columns
    unit = np.where(columns.two_valued, columns.range, 2 * columns.deviation)
    return np.concatenate([[0], (unit / WEAK_PRIOR_DEVIATION) ** 2])
