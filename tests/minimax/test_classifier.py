"""The paper's logistic SMP against two real refits a row."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sklearn_imbalance_logit import SampleMinimaxClassifier

from .. import reference
from ..peers import logistic_regression
from ..samples import gaussian, mixed, one_hot, separated

Minimax = partial(SampleMinimaxClassifier, calibrate=False)


def hard_queries(X, seed=0):
    """Return sampled rows, each column's most extreme row, and far-out rows."""
    sampled = X[np.random.default_rng(seed).choice(len(X), 6)]
    extreme = X[np.unique(np.abs(X).argmax(axis=0))[:6]]
    return np.vstack(
        [sampled, extreme, 3 * sampled[:3], 100 * sampled[:2], -100 * extreme[:1]]
    )


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("C", [0.01, 1, 1e4, "theory"])
@pytest.mark.parametrize(
    "data", [gaussian(200, 15), separated()], ids=["mixed", "apart"]
)
def test_definition_with_its_penalty_factor(data, C, fit_intercept):
    X, y = data
    queries, theory = hard_queries(X), C == "theory"
    model = Minimax(C=C, fit_intercept=fit_intercept, tol=1e-8).fit(X, y)
    odds, bounds, normalizers = reference.minimax(
        X, y, queries, C, intercept=fit_intercept, theory=theory
    )
    assert_allclose(model.decision_function(queries), odds, rtol=0, atol=2e-8)
    assert_allclose(model.predict_proba_bounds(queries), bounds, atol=1e-7)
    assert model.excess_risk_bound(queries) == pytest.approx(
        normalizers.mean(), abs=1e-7
    )


@pytest.mark.parametrize("seed", range(24))
def test_no_row_is_outside_tol(seed):
    X, y = mixed(seed, [400, 3000, 12_000][seed % 3])
    rng = np.random.default_rng(seed)
    weight = [None, rng.integers(4, size=len(y)), rng.lognormal(size=len(y)), None][
        seed % 4
    ]
    X = X / X.std(axis=0) if seed % 5 == 0 else X
    C, tol = rng.choice([0.1, 1, 100]), rng.choice([1e-2, 1e-4, 1e-4, 1e-6])
    queries = hard_queries(X, seed)
    model = Minimax(C=C, tol=tol).fit(X, y, weight)
    expected = reference.minimax(X, y, queries, C, weight)[0]
    assert_allclose(model.decision_function(queries), expected, rtol=0, atol=tol)


def test_base_fit_is_logistic_regression():
    X, y = gaussian(40_000, 200, 8)
    model = Minimax(C=0.3).fit(X, y)
    peer = logistic_regression(C=0.3, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(model.base_coef_, peer.coef_, atol=1e-7)
    assert_allclose(model.base_intercept_, peer.intercept_, atol=1e-7)


def test_a_row_does_not_depend_on_its_neighbours_or_on_workers():
    X, y = mixed(3, 6000)
    queries = np.vstack([X[:2500], hard_queries(X)])
    model = Minimax(n_jobs=1).fit(X, y)
    together = model.decision_function(queries)
    alone = [model.decision_function(row[None])[0] for row in queries[-40:]]
    assert_allclose(alone, together[-40:], rtol=0, atol=1e-7)
    assert (Minimax(n_jobs=2).fit(X, y).decision_function(queries) == together).all()


@pytest.mark.parametrize("size", [1e6, 1e15, 1e100, 1e300])
def test_an_extreme_row_leaves_its_batch_alone(size):
    X, y = gaussian()
    model, queries = Minimax().fit(X, y), X[:20].copy()
    queries[7] *= size
    probability = model.predict_proba(queries)[:, 1]
    assert probability[7] == pytest.approx(0.5, abs=1e-3)
    assert_allclose(
        np.delete(probability, 7), np.delete(model.predict_proba(X[:20])[:, 1], 7)
    )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_rows", "n_levels"), [(60, 500), (900, 130), (400, 450)])
def test_many_columns(layout, n_rows, n_levels):
    rng = np.random.default_rng(0)
    X, y = gaussian(n_rows + 3, n_rows // 6, 2)
    X = np.column_stack([X, one_hot(rng.zipf(1.3, len(y)) % n_levels, n_levels)])
    model = Minimax().fit(layout(X[3:]), y[3:])
    expected = reference.minimax(X[3:], y[3:], X[:4])[0]
    assert_allclose(model.decision_function(layout(X[:4])), expected, rtol=0, atol=1e-4)


def test_too_many_columns_for_a_matrix():
    rng = np.random.default_rng(0)
    columns = rng.zipf(1.1, size=(3002, 5)) % 40_000
    X = sparse.csr_matrix(
        (np.ones(columns.size), columns.ravel(), np.arange(3003) * 5), (3002, 40_000)
    )
    y = rng.random(3002) < 0.03 + 0.2 * (columns == 2).any(axis=1)
    bounds = Minimax(tol=1e-6).fit(X[2:], y[2:]).predict_proba_bounds(X[:2])
    for row, label in np.ndindex(2, 2):
        peer = LogisticRegression(solver="newton-cg", tol=1e-11)
        peer.fit(sparse.vstack([X[2:], X[row]]), np.append(y[2:], label))
        expected = peer.predict_proba(X[row])[0, 1]
        assert bounds[row, label] == pytest.approx(expected, rel=1e-5)


def test_a_refit_recovers_from_a_start_that_saturates_every_row():
    X, y = np.array([[999_999], [0.48], [0.64], [-0.2]]), [1, 0, 0, 0]
    weight, queries = np.array([1, 1, 0.7, 2.4]), [[1e7], [1e9], [-1e9]]
    odds = Minimax(C=100).fit(X, y, weight).decision_function(queries)
    assert_allclose(odds, reference.minimax(X, y, queries, 100, weight)[0], atol=1e-4)


def test_unfinished_refits_warn():
    X, y = separated()
    model = Minimax().fit(X, y).set_params(max_iter=1)
    with pytest.warns(ConvergenceWarning, match="refits did not converge"):
        model.predict_proba(50 * X[:5])


@pytest.mark.parametrize("seed", range(4))
def test_small_levels_without_events_need_no_full_refit(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, y = gaussian(40_000, 400, 3, seed)
    levels = rng.choice(4, len(y), p=[0.9875, 0.01, 0.002, 0.0005]) * (y == 0)
    X = np.column_stack([X, one_hot(levels)])
    X /= X.std(axis=0)
    weight = rng.lognormal(sigma=0.5, size=len(y)) if seed % 2 else None
    queries = X[np.unique(levels, return_index=True)[1]]
    model = Minimax().fit(X, y, weight)
    monkeypatch.setattr(
        "sklearn_imbalance_logit._minimax.logistic.refits.refit_alone", None
    )
    expected = reference.minimax(X, y, queries, weight=weight)[0]
    assert_allclose(model.decision_function(queries), expected, rtol=0, atol=1e-4)
