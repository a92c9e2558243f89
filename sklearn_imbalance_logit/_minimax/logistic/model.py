"""Fit all that the logistic Sample Minimax Predictor needs in order to score."""

from dataclasses import dataclass, replace

import numpy as np

from ..._data.basis import find_basis, well_conditioned
from ..._data.blocks import Block
from ..._data.dataset import Dataset, class_totals, describe
from ..._data.rows import LocalRows, cut
from ..._glm.losses import LogisticLoss
from ..._glm.newton import Control, Solution
from ..._glm.objective import Objective
from ..._glm.penalties import Ridge, loses_digits, ridge, weak_prior
from ..._glm.reduction import prefers_products
from ..._glm.refits.base_fit import BaseFit, prepare
from ..._glm.separation import find_separation
from ..._glm.start import solve
from ..._typing import Array, Map, Matrix
from .encoding import Encoding, encode
from .problem import Problem
from .recession_cone import RecessionCone, build_cone

# In standard errors. Refits start from the base fit, and correct what is left.
BASE_TOL = 1e-8
_LOADING_ITERATIONS = 200


@dataclass(frozen=True)
class Model:
    """``base`` fits the rows that overlap, and ``cone`` holds any others."""

    encoding: Encoding
    base: BaseFit
    cone: RecessionCone | None

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends large arguments to each worker once.
        return 8 * (1024 + self.base.rows.raw.size)


@dataclass(frozen=True)
class Fitted:
    """A model, with a finite fit of all its rows.

    From ``start``, ``load_model`` builds the same model again. ``doubtful`` are the raw
    columns that are too near rounding to tell whether they are redundant.
    """

    model: Model
    objective: Objective
    solution: Solution
    start: Array | None
    doubtful: Array


@dataclass(frozen=True)
class _Design:
    """A problem's rows in a fit's columns: as ``X``, and described as ``data``."""

    problem: Problem
    encoding: Encoding
    X: Matrix
    data: Dataset
    penalty: Ridge
    free: Array

    @property
    def start(self) -> Array | None:
        start = self.problem.start
        return None if start is None else self.encoding.from_raw(start)

    @property
    def block(self) -> Block:
        X = self.encoding.coordinates.apply(self.X)
        return Block(X, self.problem.is_event, self.problem.weight)

    def read_as(self, data: Dataset) -> "_Design":
        """Return the design in the coordinates of ``data``."""
        coordinates = data.rows.coordinates
        mixing = coordinates.mixing if self.penalty else None
        return replace(
            self,
            encoding=replace(self.encoding, coordinates=coordinates),
            data=data,
            penalty=Ridge(self.penalty.precision, mixing),
        )


def fit_model(
    problem: Problem, threads: Map, control: Control, *marks: Array | None
) -> Fitted:
    """Fit a problem from its start, if it has one.

    ``marks`` are the rows' groups and their leaving weights, for leave-one-out.
    """
    design = _design(problem, threads, *marks)
    if not np.any(problem.slope_precision):
        return _fit_prior_free(design, control)
    data = design.data
    objective = Objective(data.rows, LogisticLoss(), design.penalty, design.free)
    # The one Hessian that refits need is formed below.
    quickest = replace(objective, matrix_free=prefers_products(data))
    solution = solve(data, quickest, control, design.start)
    start = design.encoding.raw(solution.theta)
    theta = design.encoding.from_raw(start)
    base, point = prepare(design.block, theta, design.penalty, design.free, threads)
    model, solution = Model(design.encoding, base, None), replace(solution, point=point)
    return Fitted(model, objective, solution, start, np.arange(0))


def load_model(problem: Problem, threads: Map) -> Model:
    """Build the model of a problem whose start, if it has one, came from a fit."""
    if problem.start is None or not np.any(problem.slope_precision):
        totals = class_totals(Block(problem.X, problem.is_event, problem.weight))[1]
        control = Control(BASE_TOL, _LOADING_ITERATIONS, np.sqrt(totals.min()))
        return fit_model(problem, threads, control).model
    design = _design(problem, threads)
    theta = design.encoding.from_raw(problem.start)
    base = prepare(design.block, theta, design.penalty, design.free, threads)[0]
    return Model(design.encoding, base, None)


def _design(problem: Problem, threads: Map, *marks: Array | None) -> _Design:
    encoding, X, precision = encode(problem)
    rows = LocalRows(cut(X, problem.is_event, problem.weight, *marks), threads)
    data = describe(
        rows,
        *rows.reduce(class_totals),
        # Only a free intercept can absorb a shift of the columns.
        center=problem.intercept_precision == 0,
        offset=None if problem.offset is None else rows.n_columns,
    )
    penalty, free = ridge(data, precision), data.candidates
    if np.isinf(problem.intercept_precision):
        free = free[1:]
    else:
        penalty.precision[0] = problem.intercept_precision
    design = _Design(problem, encoding, X, data, penalty, free)
    if precision and loses_digits(data, penalty, free):
        data = well_conditioned(data, free)
    return design.read_as(data)


def _fit_prior_free(design: _Design, control: Control) -> Fitted:
    """Fit without a penalty. Under separation the solution is the weak prior's."""
    basis = find_basis(design.data, design.free)
    design, data = design.read_as(basis.data), basis.data
    separation = find_separation(
        data, LogisticLoss(), basis.kept, control, design.start
    )
    block, solution = design.block, separation.fit
    overlaps = np.zeros(len(block), dtype=bool)
    theta, kept = data.held, design.free[:0]
    if solution is not None:
        weights = separation.overlap.rows.reduce(lambda block: [block.weights])
        overlaps = np.concatenate(weights) > 0
        theta, kept = solution.theta, separation.kept
    overlap = block if overlaps.all() else block.take(np.flatnonzero(overlaps))
    base = prepare(overlap, theta, design.penalty, kept, data.rows.threads)[0]
    prior = design.penalty if separation.exists else weak_prior(data)
    objective = Objective(data.rows, LogisticLoss(), prior, basis.kept)
    if solution is None or not separation.exists:
        solution = solve(data, objective, control)
    cone, directions = None, np.hstack([separation.recession_directions, basis.null])
    if directions.size:
        separated = block.take(np.flatnonzero(~overlaps))
        cone = build_cone(separated, directions, solution.theta, basis.kept)
    doubtful = basis.doubtful[basis.doubtful > 0] - 1
    if design.problem.offset is not None:
        doubtful += doubtful >= design.problem.offset
    model = Model(design.encoding, base, cone)
    return Fitted(model, objective, solution, design.problem.start, doubtful)
