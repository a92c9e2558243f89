"""The two densities against their definitions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_imbalance_logit import SampleMinimaxCategorical as Categorical
from sklearn_imbalance_logit import SampleMinimaxGaussian as Gaussian

COVARIANCE = np.array([[2, 0.6], [0.6, 1]])
ROWS = np.random.default_rng(0).multivariate_normal([1, -2], COVARIANCE, 6)


def test_gaussian_by_quadrature():
    axis, step = np.linspace(-16, 16, 129, retstep=True)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    refits = (ROWS.sum(axis=0) + grid) / 7
    density = stats.multivariate_normal(cov=COVARIANCE).pdf(grid - refits)
    normalizer = density.sum() * step**2
    model = Gaussian(covariance=COVARIANCE).fit(ROWS)
    assert_allclose(model.score_samples(grid), np.log(density / normalizer))
    assert model.excess_risk_bound() == pytest.approx(np.log(normalizer))
    assert model.score(grid) == pytest.approx(np.log(density / normalizer).mean())


def test_gaussian_with_an_estimated_covariance():
    counts = [1, 0, 2, 3, 1, 1]
    model = Gaussian().fit(ROWS + 1e6, sample_weight=counts)
    assert_allclose(model.covariance_, (9 / 8) ** 2 * np.cov(ROWS.T, fweights=counts))
    draws = model.sample(40_000, random_state=0)
    assert_allclose(draws.mean(axis=0), model.location_, rtol=0, atol=0.03)
    assert_allclose(np.cov(draws.T), model.covariance_, atol=0.05)


def test_singular_gaussian_lives_on_the_span():
    X = np.column_stack([ROWS, ROWS.sum(axis=1)])
    model = Gaussian().fit(X)
    law = stats.multivariate_normal(model.location_, model.covariance_, True)
    assert_allclose(model.score_samples(X), law.logpdf(X))
    assert model.score_samples([[0, 0, 1]]) == -np.inf


@pytest.mark.parametrize(
    "covariance", [-1, [1, 2, 3], [[1, 2], [2, 1]], [[1, 0], [0.5, 1]]]
)
def test_bad_covariance(covariance):
    with pytest.raises(ValueError, match="covariance"):
        Gaussian(covariance=covariance).fit(ROWS)


def test_categorical_by_enumeration():
    seen, symbols = list("abacaab"), list("dcba")
    own = np.array([[*seen, symbol].count(symbol) / 8 for symbol in symbols])
    model = Categorical(categories=symbols).fit(seen)
    assert_allclose(model.score_samples(symbols), np.log(own / own.sum()))
    assert model.excess_risk_bound() == pytest.approx(np.log(own.sum()))
    draws = model.sample(20_000, random_state=0)
    assert_allclose((draws == symbols).mean(axis=0), own / own.sum(), atol=0.01)


@pytest.mark.parametrize("symbols", [["x", "y", "y"], [1, 2, 2], [False, True, True]])
@pytest.mark.parametrize(
    "wrap",
    [
        list,
        np.array,
        lambda symbols: np.array(symbols)[:, None],
        lambda symbols: pd.Series(symbols, dtype="category"),
        lambda symbols: pd.DataFrame({"code": symbols}).convert_dtypes(),
        lambda symbols: pl.DataFrame({"code": symbols}),
    ],
)
def test_categorical_containers(symbols, wrap):
    model = Categorical().fit(wrap(symbols), sample_weight=[3, 1, 0])
    assert_allclose(np.exp(model.score_samples(wrap(symbols))), [4 / 6, 2 / 6, 2 / 6])


@pytest.mark.parametrize(
    ("categories", "X", "message"),
    [
        (["a"], ["a", "b"], "symbol 'b'"),
        (["a", "a"], ["a"], "repeat"),
        (None, ["a", None], "missing"),
        (None, [1.0, np.nan], "missing"),
        (None, [[1, 2], [3, 4]], "one column"),
    ],
)
def test_bad_symbols(categories, X, message):
    with pytest.raises(ValueError, match=message):
        Categorical(categories=categories).fit(X)
