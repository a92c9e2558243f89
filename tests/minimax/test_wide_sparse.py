"""Refits on wide sparse data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit, log_expit

from sklearn_imbalance_logit import SampleMinimaxClassifier


def tokens(width, n_rows=3000):
    """Six tokens a row: two common ones, and four that are mostly rare."""
    rng = np.random.default_rng(0)
    columns = rng.integers([5, 30, width, width, width, width], size=(n_rows, 6))
    places = np.arange(columns.size) // 6, columns.ravel()
    X = sparse.csr_array((np.ones(columns.size), places), shape=(n_rows, width))
    return X, rng.random(n_rows) < expit(X @ rng.normal(size=width) / 2 - 3)


def ridge_fit(A, y, theta):
    """Newton's method at C=1, with each step halved until the objective falls."""
    ridge, signs = np.append(0.0, np.ones(len(theta) - 1)), np.where(y, 1, -1)

    def value(theta):
        return ridge @ theta**2 / 2 - log_expit(signs * (A @ theta)).sum()

    for _ in range(200):
        scores = A @ theta
        gradient = ridge * theta - A.T @ (signs * expit(-signs * scores))
        curvature = expit(scores) * expit(-scores)
        hessian = LinearOperator(
            (len(theta),) * 2, lambda v, w=curvature: A.T @ (w * (A @ v)) + ridge * v
        )
        scale = sparse.diags_array(1 / (A.power(2).T @ curvature + ridge))
        step = cg(hessian, gradient, rtol=1e-12, M=scale)[0]
        if gradient @ step < 1e-22:
            return theta - step
        while value(theta - step) > value(theta) + 1e-10:
            step /= 2
        theta = theta - step
    raise AssertionError


def papers_log_odds(X, y, queries):
    def design(rows):
        return sparse.hstack([np.ones((rows.shape[0], 1)), rows], format="csr")

    base = ridge_fit(design(X), y, np.zeros(X.shape[1] + 1))
    scores = np.empty((queries.shape[0], 2))
    for i, label in np.ndindex(scores.shape):
        A = design(sparse.vstack([X, queries[[i]]]))
        theta = ridge_fit(A, np.append(y, label), base)
        penalty = theta[1:] @ theta[1:] / 2 / (len(y) + 1)
        scores[i, label] = log_expit((2 * label - 1) * (A @ theta)[-1]) - penalty
    return scores[:, 1] - scores[:, 0]


def plain(X, y):
    return X


def with_sentinels(X, y):
    """A column whose few wild values are in rows that the fit puts far out."""
    values = np.random.default_rng(1).normal(size=len(y)) + y
    values[np.flatnonzero(~y)[-5:]] = -3000
    return sparse.hstack([X, values[:, None]], format="csr")


def with_twins(X, y):
    """Two large columns that differ only in the rows to be scored."""
    values = np.tile(1e4 * np.random.default_rng(1).normal(size=(len(y), 1)), 2)
    values[:4, 1] += 1
    return sparse.hstack([X, values], format="csr")


@pytest.mark.parametrize("tol", [1e-4, 1e-8])
@pytest.mark.parametrize(
    ("width", "changed"),
    [(3000, plain), (9000, plain), (9000, with_sentinels), (9000, with_twins)],
)
def test_scores_are_within_tol_of_real_refits(width, changed, tol):
    X, y = tokens(width)
    X = changed(X, y)
    queries = sparse.vstack([X[:3], 30 * X[[3]]], format="csr")
    model = SampleMinimaxClassifier(calibrate=False, tol=tol).fit(X[4:], y[4:])
    expected = papers_log_odds(X[4:], y[4:], queries)
    assert_allclose(model.decision_function(queries), expected, rtol=0, atol=tol)


def test_a_row_scores_the_same_alone_and_in_a_batch():
    X, y = tokens(9000)
    model = SampleMinimaxClassifier().fit(X[20:], y[20:])
    alone = [model.decision_function(X[[i]])[0] for i in range(20)]
    assert_allclose(model.decision_function(X[:20]), alone, rtol=0, atol=1e-7)
