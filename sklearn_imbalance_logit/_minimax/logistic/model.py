"""Fit all that the logistic Sample Minimax Predictor needs in order to score."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..._data.basis import find_basis, well_conditioned
from ..._data.blocks import Block
from ..._data.coordinates import Coordinates
from ..._data.dataset import Dataset, class_totals, describe
from ..._data.rows import LocalRows, cut
from ..._data.subspace import NARROW, SPARSE_COST, Subspace, find_subspace
from ..._glm.losses import LogisticLoss
from ..._glm.newton import Control, Solution
from ..._glm.objective import Objective
from ..._glm.penalties import Ridge, loses_digits, weak_prior
from ..._glm.refits.base_fit import MAX_DENSE_WIDTH, BaseFit, prepare
from ..._glm.separation import find_separation
from ..._glm.start import solve
from ..._glm.wide import prefers_products
from ..._linalg.factor import MAX_MATRIX_WIDTH
from ..._linalg.matrices import dense
from ..._typing import Array, Map, Matrix
from .problem import Problem
from .recession_cone import RecessionCone, build_cone

# In standard errors. Refits start from the base fit, and correct what is left.
BASE_TOL = 1e-8
_LOADING_ITERATIONS = 200
# Narrow rows are faster dense, and are made so if they then hold no more than this.
_DENSE_VALUES = 2**22


@dataclass(frozen=True)
class Model:
    """``base`` fits the rows that overlap, and ``cone`` holds any others."""

    coordinates: Coordinates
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
class _Posed:
    """A problem's rows in any ``subspace``: as ``X``, and described as ``data``."""

    problem: Problem
    subspace: Subspace | None
    X: Matrix
    data: Dataset
    penalty: Ridge
    free: Array

    @property
    def coordinates(self) -> Coordinates:
        return replace(self.data.rows.coordinates, subspace=self.subspace)

    @property
    def start(self) -> Array | None:
        start = self.problem.start
        return None if start is None else self.coordinates.from_raw(start)

    @property
    def block(self) -> Block:
        X = self.data.rows.coordinates.apply(self.X)
        return Block(X, self.problem.is_event, self.problem.weight)


def fit_model(
    problem: Problem, threads: Map, control: Control, *marks: Array | None
) -> Fitted:
    """Fit a problem from its start, if it has one.

    ``marks`` are the rows' groups and their leaving weights, for leave-one-out.
    """
    posed = _pose(problem, threads, *marks)
    if not np.any(problem.slope_precision):
        return _fit_prior_free(posed, control)
    data = posed.data
    objective = Objective(data.rows, LogisticLoss(), posed.penalty, posed.free)
    # The one Hessian that refits need is formed below.
    quickest = replace(objective, matrix_free=prefers_products(data))
    solution = solve(data, quickest, control, posed.start)
    start = posed.coordinates.raw(solution.theta)
    theta = posed.coordinates.from_raw(start)
    base, point = prepare(posed.block, theta, posed.penalty, posed.free, threads)
    model = Model(posed.coordinates, base, None)
    solution = replace(solution, point=point)
    return Fitted(model, objective, solution, start, np.arange(0))


def load_model(problem: Problem, threads: Map) -> Model:
    """Build the model of a problem whose start, if it has one, came from a fit."""
    if problem.start is None or not np.any(problem.slope_precision):
        totals = class_totals(Block(problem.X, problem.is_event, problem.weight))[1]
        control = Control(BASE_TOL, _LOADING_ITERATIONS, np.sqrt(totals.min()))
        return fit_model(problem, threads, control).model
    posed = _pose(problem, threads)
    theta = posed.coordinates.from_raw(problem.start)
    base = prepare(posed.block, theta, posed.penalty, posed.free, threads)[0]
    return Model(posed.coordinates, base, None)


def _pose(problem: Problem, threads: Map, *marks: Array | None) -> _Posed:
    """Choose the coordinates in which to fit and to score."""
    X, subspace, offset = _in_fastest_layout(problem.X), None, problem.offset
    held = np.array([] if offset is None else [offset], dtype=int)
    precision = np.full(X.shape[1], problem.slope_precision)
    precision[held] = np.inf
    if np.any(problem.slope_precision) and problem.imputation is None:
        most_rows = MAX_MATRIX_WIDTH if sparse.issparse(X) else MAX_DENSE_WIDTH - 1
        subspace, X = find_subspace(X, problem.weight, precision, held, most_rows)
    if subspace is not None:
        X, offset = _in_fastest_layout(X), None if offset is None else subspace.size
        precision = np.repeat([subspace.ridge, np.inf], [subspace.size, len(held)])
    rows = LocalRows(cut(X, problem.is_event, problem.weight, *marks), threads)
    data = describe(
        rows,
        *rows.reduce(class_totals),
        # Only a free intercept can absorb a shift of the columns.
        center=problem.intercept_precision == 0,
        offset=None if offset is None else offset + 1,
    )
    if problem.imputation is not None:
        data = data.read_in(replace(data.rows.coordinates, mixing=problem.imputation))
    precision = np.append(problem.intercept_precision, precision)
    free = np.flatnonzero(np.isfinite(precision))
    penalty = Ridge(np.nan_to_num(precision, posinf=0))
    if penalty and loses_digits(data, penalty, free):
        on, data = data.rows.coordinates, well_conditioned(data, free)
        penalty = Ridge(penalty.precision, data.rows.coordinates.mixing_from(on))
    return _Posed(problem, subspace, X, data, penalty, free)


def _in_fastest_layout(X: Matrix) -> Matrix:
    """Store rows as their values suggest, however the caller stored them."""
    is_sparse, size = sparse.issparse(X), X.shape[0] * X.shape[1]
    if X.shape[1] <= NARROW and not (is_sparse and size > _DENSE_VALUES):
        return dense(X)
    if SPARSE_COST * np.count_nonzero(X.data if is_sparse else X) >= size:
        return dense(X)
    return sparse.csr_array(X, dtype=np.float64)


def _fit_prior_free(posed: _Posed, control: Control) -> Fitted:
    """Fit without a penalty. Under separation the solution is the weak prior's."""
    basis = find_basis(posed.data, posed.free)
    posed, data = replace(posed, data=basis.data), basis.data
    separation = find_separation(data, LogisticLoss(), basis.kept, control, posed.start)
    block, solution = posed.block, separation.fit
    overlaps = np.zeros(len(block), dtype=bool)
    theta, kept = data.held, posed.free[:0]
    if solution is not None:
        weights = separation.overlap.rows.reduce(lambda block: [block.weights])
        overlaps = np.concatenate(weights) > 0
        theta, kept = solution.theta, separation.kept
    overlap = block if overlaps.all() else block.take(np.flatnonzero(overlaps))
    base = prepare(overlap, theta, posed.penalty, kept, data.rows.threads)[0]
    prior = posed.penalty if separation.exists else weak_prior(data)
    objective = Objective(data.rows, LogisticLoss(), prior, basis.kept)
    if solution is None or not separation.exists:
        solution = solve(data, objective, control)
    cone, directions = None, np.hstack([separation.recession_directions, basis.null])
    if directions.size:
        separated = block.take(np.flatnonzero(~overlaps))
        cone = build_cone(separated, directions, solution.theta, basis.kept)
    doubtful = basis.doubtful[basis.doubtful > 0] - 1
    model = Model(posed.coordinates, base, cone)
    return Fitted(model, objective, solution, posed.problem.start, doubtful)
