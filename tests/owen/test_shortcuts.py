"""What is skipped for speed leaves the answer as it would have been."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit._owen import regime
from sklearn_imbalance_logit.exceptions import RegimeWarning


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
    monkeypatch.setattr(regime, "find_crowding", lambda data: None)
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
