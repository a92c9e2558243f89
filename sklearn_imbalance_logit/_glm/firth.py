"""Firth's fit: the ordinary one, under Jeffreys' prior."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.basis import Basis
from .._data.blocks import Block
from .._data.rows import Rows
from .._linalg.factor import Cholesky
from .._linalg.precision import SUM_ROUNDING, THIRD_PRECISION
from .._typing import Array
from .fit import Fit, finite_fit
from .losses import LogisticLoss, softplus
from .newton import Control
from .objective import Objective
from .penalties import Penalty, weak_prior
from .start import solve


@dataclass(frozen=True)
class Jeffreys(Penalty):
    """``-log(det(H)) / 2``, where ``H`` is the logistic loss's Hessian in ``free``.

    Its gradient is that of adding half of each row's leverage under each label. The
    Hessian of those rows stands in for its own.
    """

    rows: Rows
    free: Array

    name = "firth"
    needs_hessian = True

    def terms(self, theta: Array, hessian: Array | None) -> tuple[float, Array, Array]:
        assert hessian is not None
        factor = Cholesky(hessian, self.free)
        # A determinant that rounding sets is far too large, and would draw the fit.
        if factor.pivot < SUM_ROUNDING:
            return np.inf, np.zeros(len(theta)), hessian
        gradient, second = self.rows.reduce(partial(_sums, theta, factor.whitener))
        return -factor.log_determinant / 2, gradient, second


def _sums(theta: Array, whitener: Array, block: Block) -> tuple[Array, Array]:
    _, probability, curvature = softplus(block.scores(theta))
    leverage = block.weigh(curvature * block.variances(whitener))
    return block.moments(leverage * (probability - 0.5)), block.gram(
        leverage * curvature
    )


def firth_fit(basis: Basis, control: Control, start: Array | None) -> Fit:
    """Fit the slopes and the intercept that go with them, which always exist."""
    data = basis.data
    penalty = Jeffreys(data.rows, basis.kept)
    objective = Objective(data.rows, LogisticLoss(), penalty, basis.kept)
    if start is None and data.sample is not None:
        # On large data a ridge's iterations are far cheaper, and end nearby.
        rough = replace(objective, penalty=weak_prior(data))
        start = solve(data, rough, replace(control, tol=THIRD_PRECISION)).theta
    return finite_fit(data, objective, solve(data, objective, control, start))
