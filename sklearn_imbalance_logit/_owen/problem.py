"""What a fit is asked, and what it answers."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from .._data.basis import Basis
from .._data.dataset import Dataset
from .._design.design import Design
from .._glm.fit import Fit
from .._glm.newton import Control
from .._typing import Array
from .limit import Limit


class Shrinkage(Enum):
    """Why a tuned ridge took the place of an unpenalised fit."""

    SEPARATED = auto()
    OVERFITTED = auto()
    TOO_FEW_EVENTS = auto()
    TOO_WIDE = auto()


@dataclass(frozen=True)
class Problem:
    """The data and settings of a fit. ``start`` is on the raw columns."""

    data: Dataset
    regime: str
    C: float | str
    firth: bool
    intervals: bool
    control: Control
    start: Array | None = None
    design: Design | None = None

    def start_in(self, data: Dataset) -> Array | None:
        return (
            None if self.start is None else data.rows.coordinates.from_raw(self.start)
        )


@dataclass(frozen=True)
class Outcome:
    """The chosen model, and how it was chosen.

    Attributes
    ----------
    model : the fit that predicts, once ``shift`` is added to its intercept.
    likelihood : the fit that tables show, once ``likelihood_shift`` is added to its
        intercept. It differs after ``shrinkage``, and then has the part in the
        predictions that ``share`` leaves.
    basis : the coordinates of that fit.
    C : the value used, which for a tuned ridge is in the prior's units.
    limit : None if it was not sought, or if the events' mean is outside the hull.
    loss_ratio : the leave-one-out loss of the unpenalised fit over a tuned ridge's.
    rank : None if the columns are too many to find it for its own sake.
    """

    model: Fit
    likelihood: Fit
    basis: Basis
    C: float = np.inf
    shift: float = 0.0
    limit: Limit | None = None
    sought_limit: bool = False
    shrinkage: Shrinkage | None = None
    loss_ratio: float = np.nan
    rank: int | None = None
    likelihood_shift: float = 0.0
    share: float = 1.0

    @property
    def ridge_share(self) -> float:
        """The part in the predictions of a ridge that the defaults chose."""
        return 0.0 if self.shrinkage is None else self.share

    @property
    def parameters(self) -> Array:
        """The intercept and slopes that predict the rare class, on the raw columns."""
        theta = self.model.raw_theta
        if self.share < 1:
            theta = self.share * theta + (1 - self.share) * self.likelihood.raw_theta
        theta[0] += self.shift
        return theta
