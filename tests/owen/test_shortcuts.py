"""What is skipped for speed leaves the answer as it would have been."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit._glm import separation
from sklearn_imbalance_logit._owen import regime
from sklearn_imbalance_logit.exceptions import RegimeWarning, SeparationWarning
from tests import reference, samples


def identifiers(n_rows, rate, n_factors=4, n_levels=100):
    rng = np.random.default_rng(0)
    levels = rng.integers(n_levels, size=(n_rows, n_factors))
    columns = (levels + n_levels * np.arange(n_factors)).ravel()
    pointers = np.arange(0, columns.size + 1, n_factors)
    X = sparse.csr_array((np.ones(columns.size), columns, pointers))
    scores = X @ rng.normal(scale=0.3, size=X.shape[1]) + np.log(rate)
    return X, rng.random(n_rows) < expit(scores)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csr_array.toarray])
def test_crowded_columns_get_the_ridge_that_leave_one_out_prefers(layout, monkeypatch):
    X, y = identifiers(4000, 0.02)
    with pytest.warns(RegimeWarning, match="too few for the columns"):
        quick = OwenLimitLogisticRegression().fit(layout(X), y)
    assert quick.diagnostics_["limit_exists"] is None
    monkeypatch.setattr(regime, "screen_columns", lambda data: None)
    with pytest.warns(UserWarning, match="leave-one-out log loss is"):
        slow = OwenLimitLogisticRegression().fit(X, y)
    np.testing.assert_allclose(quick.coef_, slow.coef_, atol=1e-6)


@pytest.mark.filterwarnings("ignore:No finite estimate")
def test_many_columns_keep_the_limit_if_the_majority_is_large():
    X, y = identifiers(100_000, 0.01, n_factors=2, n_levels=160)
    assert OwenLimitLogisticRegression().fit(X, y).regime_ == "limit"


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rate", [0.001, 0.02, 0.05, 0.15])
@pytest.mark.filterwarnings("ignore::sklearn_imbalance_logit.exceptions.RegimeWarning")
def test_a_bound_on_the_variance_ratio_makes_the_same_choice(rate, weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 10))
    y = rng.random(len(X)) < expit(0.7 * X[:, 0] + np.log(rate))
    weight = rng.uniform(0.5, 2, len(y)) if weighted else None
    exact, bounded = (
        OwenLimitLogisticRegression(intervals=intervals).fit(X, y, weight)
        for intervals in (True, False)
    )
    assert bounded.regime_ == exact.regime_
    np.testing.assert_allclose(bounded.coef_, exact.coef_, atol=1e-7)
    name = "effective_majority_size"
    assert bounded.diagnostics_[name] == pytest.approx(exact.diagnostics_[name])


def without_events_in_reference(n_rows):
    rng = np.random.default_rng(0)
    level = rng.integers(5, size=(n_rows, 1))
    X = np.hstack([rng.normal(size=(n_rows, 2)), level == np.arange(1, 5)])
    y = (rng.random(n_rows) < expit(X[:, 0] - 4)) & (level[:, 0] > 0)
    return X, y, level[:, 0] > 0


def test_a_reference_without_events_costs_one_fit(monkeypatch):
    X, y, overlaps = without_events_in_reference(5000)
    solves, solve = [], separation.solve
    monkeypatch.setattr(
        separation, "solve", lambda *a, **k: solves.append(1) or solve(*a, **k)
    )
    with pytest.warns(SeparationWarning, match="reference level"):
        model = OwenLimitLogisticRegression(regime="finite").fit(X, y)
    assert len(solves) == 1
    expected = reference.logistic_fit(reference.design(X[overlaps, :-1]), y[overlaps])
    np.testing.assert_allclose(model.coef_[0, :2], expected[1:3], atol=1e-7)
    assert model.diagnostics_["diverging_columns"].tolist() == [2, 3, 4, 5]


def test_threads_leave_wide_profiles_as_they_are():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 90))
    y = rng.random(len(X)) < expit(X[:, 0] - 1.5)
    one, two = (
        OwenLimitLogisticRegression(regime="finite", n_jobs=n_jobs).fit(X, y).conf_int()
        for n_jobs in (1, 2)
    )
    np.testing.assert_allclose(one, two, rtol=1e-9)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("C", [np.inf, 1.0])
def test_an_early_hessian_leaves_a_small_level_exact(C, order):
    X, y = samples.gaussian(200_000, 400, 6)
    X[:, 5] = np.arange(len(y)) % 500 == 0
    X[y.argmax(), 5] = 1
    rough, exact = (
        OwenLimitLogisticRegression(C=C, regime="limit", intervals=intervals).fit(
            np.asarray(X, order=order), y
        )
        for intervals in (False, True)
    )
    np.testing.assert_allclose(rough.coef_, exact.coef_, atol=1e-7)
