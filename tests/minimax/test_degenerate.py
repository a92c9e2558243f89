"""Small designs full of ties, and columns that are nearly redundant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit import SampleMinimaxRegressor as Regressor

from .. import reference
from ..samples import gaussian


def degenerate(seed):
    """Return a few rows on a grid, often separated, with repeats and sums."""
    rng = np.random.default_rng(seed)
    n_rows, width = rng.integers(10, 60), rng.integers(2, 12)
    X, y = (
        1.0 * rng.integers(0, 3, (n_rows, width)),
        np.arange(n_rows) < rng.integers(1, 5),
    )
    if seed % 3 == 0:
        X = np.column_stack([X, X[:, 0] + X[:, 1], np.ones(n_rows)])
    return X, y, np.vstack([X[rng.integers(0, n_rows, 5)], X[:3].mean(axis=0)])


@pytest.mark.parametrize("C", [1.0, 1e4, "auto", np.inf])
@pytest.mark.parametrize("first", [0, 20])
def test_batches_and_the_order_of_rows_and_columns_change_nothing(C, first):
    for seed in range(first, first + 20):
        X, y, queries = degenerate(seed)
        model, rng = Minimax(C=C).fit(X, y), np.random.default_rng(seed)
        together = model.predict_proba(queries)
        alone = np.vstack([model.predict_proba(row[None]) for row in queries])
        assert_allclose(alone, together, rtol=0, atol=1e-7, err_msg=f"seed {seed}")
        assert together.min() > (1e-6 if np.inf == C else 0), seed
        rows, columns = (rng.permutation(size) for size in X.shape)
        other = Minimax(C=C).fit(X[rows][:, columns], y[rows])
        assert_allclose(
            other.predict_proba(queries[:, columns]),
            together,
            rtol=2e-4,
            err_msg=f"seed {seed}",
        )


def years(degree, n_rows=4000):
    """Return raw and centred powers of a year, the map between their slopes, and y."""
    rng = np.random.default_rng(0)
    year = 1.0 * rng.integers(2010, 2021, n_rows)
    u, powers = (year - 2015) / 3, np.arange(1, degree + 1)
    y = rng.random(n_rows) < expit(0.4 * u**3 - 0.8 * u - 3)
    to_raw = np.zeros((degree + 1, degree + 1))
    for power in powers:
        polynomial = np.polynomial.Polynomial([-2015 / 3, 1 / 3]) ** power
        to_raw[: power + 1, power] = polynomial.coef
    return year[:, None] ** powers, u[:, None] ** powers, to_raw[1:], y


@pytest.mark.filterwarnings("ignore:Columns .* rounding")
@pytest.mark.parametrize("degree", [3, 4])
def test_raw_powers_of_the_year_without_a_penalty(degree):
    raw, centred, _, y = years(degree)
    assert_allclose(
        Minimax(C=np.inf).fit(raw, y).decision_function(raw[:40]),
        Minimax(C=np.inf).fit(centred, y).decision_function(centred[:40]),
        atol=2e-3,
    )
    assert_allclose(
        Regressor(alpha=0).fit(raw, 1.0 * y).predict(raw[:40], return_std=True),
        Regressor(alpha=0).fit(centred, 1.0 * y).predict(centred[:40], True),
        atol=2e-4,
    )


@pytest.mark.parametrize("degree", [3, 4])
@pytest.mark.parametrize("C", [1.0, 1e6])
def test_raw_powers_of_the_year_under_a_ridge(degree, C):
    raw, centred, to_raw, y = years(degree)
    # The raw slopes' ridge, on an orthogonal basis of the centred powers.
    _, values, axes = np.linalg.svd(to_raw[:, 1:])
    rotated = centred @ axes.T
    model = Minimax(C=C).fit(raw, y)
    rule = reference.rule_of(model)
    expected = reference.minimax(rotated, y, rotated[:6], C / values**2, **rule)[0]
    assert_allclose(model.decision_function(raw[:6]), expected, atol=2e-3)
    assert_allclose(
        Regressor(alpha=1 / C).fit(raw, 1.0 * y).predict(raw[:6]),
        Regressor(alpha=1 / C)
        .fit(rotated / values, 1.0 * y)
        .predict(rotated[:6] / values),
        atol=2e-4,
    )


@pytest.mark.parametrize("model", [Minimax(C=np.inf), Regressor(alpha=0)], ids=repr)
def test_a_column_that_may_be_redundant_is_named(model):
    X, y = gaussian(500, 60)
    X[:, 2] = (X[:, 0] + X[:, 1]).round(12)
    with pytest.warns(UserWarning, match=r"\['x2'\] differ"):
        model.fit(X, y)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_wide_columns_of_any_scales(layout):
    X, y = gaussian(43, 8, 300)
    X *= 10 ** np.random.default_rng(0).uniform(-2, 5, 300)
    model = Minimax(calibrate=False).fit(layout(X[3:]), y[3:])
    basis = np.linalg.svd(X, full_matrices=False)[2].T
    expected = reference.minimax(X[3:] @ basis, y[3:], X[:5] @ basis)[0]
    assert_allclose(model.decision_function(layout(X[:5])), expected, atol=1e-4)


@pytest.mark.parametrize("C", [1.0, "auto", np.inf])
@pytest.mark.parametrize("size", [1e20, 1e160, 1e308])
def test_a_huge_query_has_even_odds_before_the_shift(C, size):
    X, y = gaussian(300, 30)
    model = Minimax(C=C).fit(X * [1e-60, 1, 1], y)
    queries = size * np.array([[1, 0, 0], [1, -1, 1], [0, -1, 0]])
    assert_allclose(model.decision_function(queries)[1:], model.shift_, atol=0.02)
    assert np.isfinite(model.decision_function(queries)).all()
    assert np.isfinite(model.predict_proba_bounds(queries)).all()
    assert not np.isnan(Regressor().fit(X, y).predict(queries / 4, True)).any()
