"""Data sets and ridge fits, as the estimators make them and by plain Newton steps."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from sklearn_imbalance_logit._data.blocks import Block
from sklearn_imbalance_logit._data.dataset import class_totals, describe
from sklearn_imbalance_logit._data.rows import LocalRows
from sklearn_imbalance_logit._glm.losses import LogisticLoss
from sklearn_imbalance_logit._glm.newton import Control
from sklearn_imbalance_logit._glm.objective import Objective
from sklearn_imbalance_logit._glm.penalties import ridge
from sklearn_imbalance_logit._glm.start import solve
from sklearn_imbalance_logit._linalg.matrices import dense

CONTROL = Control(tol=1e-9, max_iter=100)


def dataset(X, y, weight=None, groups=None, n_blocks=1, remote=False, **settings):
    """Describe rows in several blocks, which may pass for remote ones."""
    rows = LocalRows(
        [
            Block(*(c if c is None else c[part] for c in (X, y == 1, weight, groups)))
            for part in np.array_split(np.arange(len(y)), n_blocks)
        ]
    )
    rows.slow_to_read = remote
    return describe(rows, *rows.reduce(class_totals), **settings)


def ridge_fit(data, precision, **settings):
    penalty = ridge(data, precision)
    objective = Objective(
        data.for_leaving_out(data.rows),
        LogisticLoss(),
        penalty,
        data.candidates,
        **settings,
    )
    return objective, solve(data, objective, CONTROL)


def newton(X, y, precision, weight=1.0, offset=0.0):
    """Return the score of every row under a ridge fit, and that score's variance."""
    A = np.column_stack([np.ones(len(y)), dense(X)])
    penalty = np.diag(np.append(0, np.broadcast_to(precision, X.shape[1])))
    theta = np.zeros(A.shape[1])
    for _ in range(100):
        chance = expit(A @ theta + offset)
        hessian = A.T * (weight * chance * (1 - chance)) @ A + penalty
        step = np.linalg.solve(hessian, weight * (chance - y) @ A + penalty @ theta)
        theta -= step
        if np.abs(step).max() < 1e-9:
            break
    return A @ theta + offset, np.sum(A.T * np.linalg.solve(hessian, A.T), axis=0)


def identifiers(n_rows, n_levels, rate, n_factors=3, effect=0.7, width=None, seed=0):
    """Return sparse factors with skewed levels, spread over ``width`` columns."""
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(5, n_levels + 5)
    levels = rng.choice(n_levels, (n_rows, n_factors), p=shares / shares.sum())
    levels += n_levels * np.arange(n_factors)
    scores = rng.normal(0, effect, n_factors * n_levels)[levels].sum(axis=1)
    width = width or n_factors * n_levels
    columns = np.sort(rng.permutation(width)[levels]).ravel()
    pointers = np.arange(0, levels.size + 1, n_factors)
    X = sparse.csr_array((np.ones(levels.size), columns, pointers), (n_rows, width))
    return X, (rng.random(n_rows) < expit(scores + np.log(rate))).astype(int)
