"""Fit all that the logistic Sample Minimax Predictor needs in order to score."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._data.basis import balanced_gram, resolved_columns
from ..._data.blocks import Block
from ..._data.dataset import Dataset, class_totals, describe
from ..._data.embedding import Embedding, embed
from ..._data.rows import LocalRows, Rows, cut
from ..._glm.losses import LogisticLoss
from ..._glm.newton import Control, Solution
from ..._glm.objective import Objective
from ..._glm.penalties import Ridge, weak_prior
from ..._glm.refits.base_fit import BaseFit, prepare, signed_rows
from ..._glm.separation import find_separation
from ..._glm.start import solve
from ..._linalg.factor import MAX_MATRIX_WIDTH
from ..._linalg.matrices import dense, scale_rows, shifted, squared, with_ones
from ..._linalg.rank import null_vectors
from ..._typing import Array, Matrix
from .frontier import Frontier, build_frontier
from .problem import Problem

BASE_TOL = 1e-8
# Scoring has reached its limit long before a row is this large, so it is scaled down.
_LARGEST_ENTRY = 1e120


@dataclass(frozen=True)
class Model:
    """``base`` fits the rows that overlap, and ``frontier`` holds any others.

    ``penalty_share`` is ``1 / (n + 1)``, with ``n`` the total training weight.
    """

    base: BaseFit
    frontier: Frontier | None
    embedding: Embedding | None
    shift: Array | None
    penalty_share: float

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends large arguments to each worker once.
        return 8 * (1024 + self.base.rows.size)

    def encode(self, X: Matrix) -> Array:
        """Return rows to be scored as a dense ``[1, x - shift]``."""
        if sparse.issparse(X) and self.embedding is None:
            X = X.toarray()
        if X.dtype == np.float64 and X.size and abs(X).max() > _LARGEST_ENTRY:
            size = dense(abs(X).max(axis=1)).ravel()
            X = scale_rows(X, _LARGEST_ENTRY / np.maximum(size, _LARGEST_ENTRY))
        if self.embedding is not None:
            X = dense(self.embedding.apply(X))
        return with_ones(shifted(X, self.shift))


def build_model(
    problem: Problem, threads: Executor | None, control: Control | None = None
) -> tuple[Model, Solution, Array]:
    """Return the model, its fit, and that fit's parameters on the raw columns."""
    rows, embedding = (
        LocalRows(cut(problem.X, problem.is_event, problem.weight), threads),
        None,
    )
    precision = float(problem.slope_precision)
    if precision:
        embedding, rows = embed(rows, precision, MAX_MATRIX_WIDTH)
    # Only a free intercept can absorb a shift of the columns.
    center = problem.intercept_precision == 0
    data = describe(rows, *rows.reduce(class_totals), center=center)
    penalty = np.full(rows.n_columns + 1, precision)
    penalty[0] = np.nan_to_num(problem.intercept_precision, posinf=0)
    free = np.arange(np.isinf(problem.intercept_precision), len(penalty), dtype=int)
    control = control or Control(BASE_TOL, 100, np.sqrt(min(data.totals.min(), 1e4)))
    frontier = None
    if precision:
        solution, base = fit_penalized(data, penalty, free, control)
    else:
        solution, base, frontier = fit_prior_free(data, free, control)
    coordinates = data.rows.coordinates
    theta = coordinates.raw(solution.theta)
    if embedding is not None:
        theta = np.append(theta[0], embedding.lift(theta[1:]))
    model = Model(base, frontier, embedding, coordinates.shift, problem.penalty_share)
    return model, solution, theta


def largest_row_norm(rows: Rows, intercept: bool) -> float:
    """Return the length of the longest row, counting the intercept's column if any."""
    return np.sqrt(rows.reduce(_largest_square, max) + intercept)


def _largest_square(block: Block) -> float:
    return (squared(block.X).sum(axis=1) * (block.weights > 0)).max(initial=0)


def fit_penalized(
    data: Dataset, penalty: Array, free: Array, control: Control
) -> tuple[Solution, BaseFit]:
    """Fit under a ridge, which always has an optimum."""
    solution = solve(
        data, Objective(data.rows, LogisticLoss(), Ridge(penalty), free), control
    )
    return solution, prepare(data.rows, solution, penalty, free)


def fit_prior_free(
    data: Dataset, free: Array, control: Control
) -> tuple[Solution, BaseFit, Frontier | None]:
    """Fit without a penalty. Under separation the solution is the weak prior's."""
    basis = resolved_columns(data, free)[0]
    separation = find_separation(data, LogisticLoss(), basis, control)
    overlap, solution = separation.overlap.rows, separation.fit
    zeros = np.zeros(data.rows.n_columns + 1)
    if solution is None:
        overlap = data.rows.reweighted(lambda block: 0.0)
        base = BaseFit(
            *signed_rows(overlap), zeros, zeros, free[:0], np.empty((len(zeros), 0))
        )
        escape = np.eye(len(zeros))[:, free]
    else:
        base = prepare(overlap, solution, zeros, separation.kept)
        if len(base.free) == len(free):
            return solution, base, None
        gram = balanced_gram(overlap, data.spread)
        escape = null_vectors(gram, base.free, np.setdiff1d(free, base.free))
    if solution is None or not separation.exists:
        objective = Objective(data.rows, LogisticLoss(), weak_prior(data), basis)
        solution = solve(data, objective, control)
    rows, weight = signed_rows(_difference(data.rows, overlap))
    return solution, base, build_frontier(rows, weight, escape, solution.theta, basis)


def _difference(rows: Rows, part: Rows) -> Rows:
    """Return the rows that are absent from ``part``, a reweighting of them."""
    whole, kept = (each.reduce(lambda block: [block]) for each in (rows, part))
    blocks = [
        block.reweighted(block.weights - other.weights)
        for block, other in zip(whole, kept, strict=True)
    ]
    return LocalRows(blocks).read_in(rows.coordinates)
