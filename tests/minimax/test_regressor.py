"""The Gaussian linear SMP against real refits and quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression, Ridge

from sklearn_imbalance_logit import SampleMinimaxRegressor as Regressor

from .. import reference


def linear(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.7)
    return X, 3 + X @ rng.normal(size=n_columns) / np.sqrt(n_columns) + rng.normal(
        size=n_rows
    )


def by_quadrature(X, y, weight, query, alpha, intercept, noise):
    """Return the mean, deviation and log normaliser, by a refit at each target."""
    rows = np.vstack([X, query])
    rows = reference.design(rows) if intercept else rows
    penalty = np.full(rows.shape[1], float(alpha))
    penalty[0] *= not intercept
    grid, step = np.linspace(-3000, 3000, 12_001, retstep=True)
    solver = np.linalg.solve((rows.T * [*weight, 1]) @ rows + np.diag(penalty), rows.T)
    thetas = solver[:, :-1] @ (weight * y) + np.outer(grid, solver[:, -1])
    cost = thetas**2 @ penalty / (2 * noise**2) / (weight.sum() + 1)
    density = stats.norm.pdf(grid, thetas @ rows[-1], noise) * np.exp(-cost)
    mean = np.average(grid, weights=density)
    std = np.sqrt(np.average((grid - mean) ** 2, weights=density))
    return mean, std, np.log(density.sum() * step)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("shape", "alpha"), [((30, 4), 0), ((30, 4), 5), ((12, 20), 2), ((15, 260), 9)]
)
def test_definition(shape, alpha, intercept, layout):
    X, y = linear(*shape)
    weight, queries = (
        np.arange(len(y)) % 3 * 0.7,
        np.vstack([X[1], 2 * linear(2, shape[1], 1)[0]]),
    )
    model = Regressor(alpha=alpha, fit_intercept=intercept, noise_std=1.5)
    model.fit(layout(X), y, weight)
    mean, std, normalizer = np.transpose(
        [by_quadrature(X, y, weight, row, alpha, intercept, 1.5) for row in queries]
    )
    queries = layout(queries)
    assert_allclose(model.predict(queries, return_std=True), [mean, std], rtol=1e-7)
    assert model.excess_risk_bound(queries) == pytest.approx(normalizer.mean())
    assert_allclose(
        model.log_density(queries, y[:3]), stats.norm.logpdf(y[:3], mean, std)
    )
    assert_allclose(
        model.predict_interval(queries, 0.9).T, stats.norm.interval(0.9, mean, std)
    )


@pytest.mark.parametrize("shape", [(50_000, 8), (40, 600), (900, 300)])
def test_base_fit_is_ridge(shape):
    X, y = linear(*shape)
    model, peer = Regressor(alpha=3).fit(X, y), Ridge(alpha=3).fit(X, y)
    assert_allclose(model.base_coef_, peer.coef_, atol=1e-9)
    assert model.base_intercept_ == pytest.approx(peer.intercept_)


def test_noise_is_the_usual_estimate():
    X, y = linear(40, 5)
    residuals = y - LinearRegression().fit(X, y).predict(X)
    expected = np.sqrt(residuals @ residuals / 34)
    assert Regressor(alpha=0).fit(X, y).noise_std_ == pytest.approx(expected)


def test_units_do_not_matter_without_a_penalty():
    X, y = linear(300, 3)
    moved = X * [1e-8, 1e12, 3600] + [0, 0, 1.7e9]
    assert_allclose(
        Regressor(alpha=0).fit(moved, y).predict(moved, return_std=True),
        Regressor(alpha=0).fit(X, y).predict(X, return_std=True),
        atol=1e-8,
    )


@pytest.mark.parametrize("shape", [(30, 3), (6, 10), (6, 300)])
def test_variance_is_infinite_off_the_span(shape):
    X, y = linear(*shape)
    X = np.column_stack([X, X[:, 0]])
    queries = np.vstack([X[:2].mean(axis=0), np.arange(X.shape[1])])
    mean, std = Regressor(alpha=0, noise_std=1).fit(X, y).predict(queries, True)
    assert_allclose(mean, LinearRegression().fit(X, y).predict(queries))
    assert list(np.isinf(std)) == [False, True]


def test_an_exact_fit_cannot_estimate_the_noise():
    X, y = linear(5, 9)
    with pytest.raises(ValueError, match="Give noise_std"):
        Regressor(alpha=0).fit(X, y).predict(X, return_std=True)
