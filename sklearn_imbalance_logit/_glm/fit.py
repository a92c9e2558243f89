"""One loss's fit to a data set, with or without a penalty."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.basis import Basis
from .._data.dataset import Dataset
from .._linalg.factor import Cholesky
from .._typing import Array, Matrix
from .diverging import HeldFit, hold_diverging
from .leave_one_out import left_out_loss
from .losses import Loss
from .newton import Control, Solution, Status
from .objective import Objective
from .penalties import ridge
from .separation import Separation


@dataclass(frozen=True)
class Fit:
    """An optimum, which may lie at infinity.

    Attributes
    ----------
    data : the rows that determine the finite part: all of them, unless terms diverge.
    solution : the fit of those rows. None if every row is separated.
    theta : the solution, moved along any recession directions to where it is ``held``.
    separation : None if nothing diverges.
    held : the fit of the separated rows, under the weak prior.
    """

    data: Dataset
    objective: Objective
    solution: Solution | None
    theta: Array
    separation: Separation | None = None
    held: HeldFit | None = None

    @property
    def directions(self) -> Matrix:
        """The recession directions, as columns."""
        if self.separation is None:
            return np.empty((len(self.theta), 0))
        return self.separation.recession_directions

    @property
    def pivots(self) -> Array:
        """The coordinate that each of them moves by 1, and the others do not."""
        return np.arange(0) if self.separation is None else self.separation.pivots

    @property
    def is_firth(self) -> bool:
        return self.objective.penalty.name == "firth"

    @property
    def converged(self) -> bool:
        parts = (self.solution, None if self.held is None else self.held.solution)
        return all(part is None or part.status is Status.CONVERGED for part in parts)

    @property
    def raw_theta(self) -> Array:
        """The intercept and slopes on the raw columns."""
        return self.data.rows.coordinates.raw(self.theta)

    @cached_property
    def factor(self) -> Cholesky:
        """The factor of the Hessian of the loss and any ridge."""
        assert self.solution is not None
        if self.objective.penalty.needs_hessian:
            return Cholesky(self.hessian, self.objective.free)
        curvature = self.solution.point.curvature
        assert isinstance(curvature, Cholesky)
        return curvature

    @property
    def hessian(self) -> Array:
        """The Hessian of the loss alone."""
        assert self.solution is not None
        assert self.solution.point.hessian is not None
        return self.solution.point.hessian

    def left_out_loss(self, data: Dataset) -> float:
        """Return the leave-one-out log loss of an unpenalised fit of ``data``."""
        assert self.solution is not None
        rows = data.for_leaving_out(self.objective.rows)
        objective = replace(self.objective, rows=rows)
        loss = left_out_loss(objective, self.solution, data.frequency)
        return loss + (self.held.left_out_loss(data) if self.held else 0)


def finite_fit(data: Dataset, objective: Objective, solution: Solution) -> Fit:
    """Record a fit in which nothing diverges."""
    return Fit(data, objective, solution, solution.theta)


def unpenalized_fit(
    basis: Basis, loss: Loss, separation: Separation, control: Control
) -> Fit:
    """Complete a search for separation, by giving any diverging terms a value."""
    data, solution = separation.overlap, separation.fit
    objective = Objective(data.rows, loss, ridge(data, 0), separation.kept)
    if solution is None:
        return Fit(data, objective, None, data.held, separation)
    if separation.exists:
        return finite_fit(data, objective, solution)
    held = hold_diverging(basis, separation, control)
    return Fit(data, objective, solution, held.theta, separation, held)
