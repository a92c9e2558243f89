"""Sharing rows among workers, and the routes that keep scoring quick."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit._minimax.logistic import scoring

from .. import reference
from ..samples import gaussian, one_hot


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
@pytest.mark.parametrize("verbose", [0, 1])
def test_every_backend_gives_the_same_answer(backend, verbose, monkeypatch):
    X, y = gaussian()
    model, queries = Minimax(verbose=verbose).fit(X, y), np.tile(X, (6, 1))
    expected = model.predict_proba(queries)
    monkeypatch.setattr(scoring, "_SHORTEST_SHARED_JOB", 0)
    monkeypatch.setattr(scoring, "_CHEAPEST_SHARED_ROW", 0)
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert_array_equal(model.predict_proba(queries), expected)


def test_sparse_rows_take_the_route_of_dense_ones():
    X, y = gaussian(900, 60, 2)
    X = np.column_stack([X, one_hot(np.arange(900) % 30)])
    assert_array_equal(
        Minimax().fit(sparse.csr_array(X), y).predict_proba(sparse.csr_array(X[:50])),
        Minimax().fit(X, y).predict_proba(X[:50]),
    )


@pytest.mark.parametrize("scale", [1, 1000])
def test_nearly_separated_rows_stay_within_tol(scale):
    X, y = gaussian(500, 20, 6, distance=9)
    X[:, :2] *= scale
    model = Minimax(calibrate=False).fit(X, y)
    expected = reference.minimax(X, y, X[:12])[0]
    assert_allclose(model.decision_function(X[:12]), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_few_rows_with_wild_values_stay_within_tol(seed, tol):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(1.5, (20 * (1 + seed), 8)) * 10 ** rng.uniform(-1, 2, 8)
    y = np.tanh(X).sum(axis=1) + rng.logistic(size=len(X)) / 4 > 2
    y[0], queries = True, np.vstack([X[:5], X[np.abs(X).argmax(axis=0)], -30 * X[:3]])
    model = Minimax(C=100, calibrate=False, tol=tol).fit(X, y)
    expected = reference.minimax(X, y, queries, 100)[0]
    assert_allclose(model.decision_function(queries), expected, rtol=0, atol=tol)
