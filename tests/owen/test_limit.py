"""The Owen fit against published values and independent solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit.exceptions import (
    NoLimitError,
    RegimeWarning,
)

from .. import reference
from ..samples import fit_quietly, gaussian, mixed

SIZES = [10, 100, 1000, 10_000, 100_000]


def quantile_rows(law, size, events):
    X = np.append(law.ppf((np.arange(size) + 0.5) / size), events)[:, None]
    return X, np.arange(len(X)) >= size


@pytest.mark.parametrize(
    ("law", "events", "slopes", "digit"),
    [
        (stats.norm, [1], [1.5746, 1.0706, 1.0108, 1.0017, 1.0003], 1e-4),
        (stats.cauchy, [1], [0.122226, 0.0097523, 0.0009537, 9.52e-5, 9.5e-6], 1e-7),
        (stats.uniform, [0.5, 2], [2.85, 4.19, 5.82, 7.62, 9.54], 1e-2),
    ],
    ids=["normal", "cauchy", "uniform"],
)
def test_slopes_of_owens_tables(law, events, slopes, digit):
    fits = [Owen(regime="finite").fit(*quantile_rows(law, n, events)) for n in SIZES]
    assert_allclose([fit.coef_[0, 0] for fit in fits], slopes, rtol=0, atol=digit)


def test_intercepts_of_owens_table():
    fits = [
        Owen(regime="finite").fit(*quantile_rows(stats.norm, n, [1])) for n in SIZES
    ]
    expected = [-3.19, -5.15, -7.42, -9.71, -12.01]
    assert_allclose([fit.intercept_[0] for fit in fits], expected, atol=0.01)


def test_limit_on_normal_quantiles():
    fits = [Owen(regime="limit").fit(*quantile_rows(stats.norm, n, [1])) for n in SIZES]
    expected = [1.35258, 1.04810, 1.00830, 1.00142, 1.00023]
    assert_allclose([fit.coef_[0, 0] for fit in fits], expected, atol=1e-5)


def test_uniform_majority_has_no_limit():
    X, y = quantile_rows(stats.uniform, 1000, [0.5, 2])
    with pytest.raises(NoLimitError, match="outside the convex hull"):
        Owen(regime="limit").fit(X, y)
    with pytest.warns(RegimeWarning, match="leave-one-out"):
        model = Owen().fit(X, y)
    assert model.regime_ == "finite"
    assert not model.diagnostics_["limit_exists"]


@pytest.mark.parametrize("C", [np.inf, 0.05])
@pytest.mark.parametrize("shape", [(500, 20, 1), (4000, 80, 6), (60_000, 300, 12)])
def test_limit_is_the_optimum(shape, C):
    X, y = gaussian(*shape)
    model = Owen(C=C, regime="limit").fit(X, y)
    slopes, tilt, _ = reference.limit_fit(X, y, C)
    assert model.regime_ == "limit"
    assert_allclose(model.coef_[0], slopes, atol=1e-8)
    intercept = np.log(y.sum()) - logsumexp(X[y == 0] @ slopes)
    assert model.intercept_[0] == pytest.approx(intercept, abs=1e-7)
    size = model.diagnostics_["effective_majority_size"]
    assert size == pytest.approx(1 / (tilt @ tilt), rel=1e-6)


@pytest.mark.parametrize("C", [np.inf, 0.05])
@pytest.mark.parametrize("shape", [(300, 100, 2), (60_000, 300, 12)])
def test_finite_fit_is_logistic_regression(shape, C):
    X, y = gaussian(*shape)
    model = Owen(regime="finite", C=C).fit(X, y)
    penalty = np.append(0, np.full(X.shape[1], 1 / C))
    theta = reference.logistic_fit(reference.design(X), y, penalty=penalty)
    assert_allclose(np.append(model.intercept_, model.coef_), theta, atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_tilted_mean_is_the_event_mean(seed):
    X, y = mixed(seed, 30_000)
    X = X[:, (X[y == 1] != 0).any(axis=0)]
    model = Owen(regime="limit").fit(X, y)
    tilt = softmax(X[y == 0] @ model.coef_[0])
    gap = (tilt @ X[y == 0] - X[y == 1].mean(axis=0)) / X.std(axis=0)
    assert np.abs(gap).max() < 1e-7


def test_subsample_that_misses_a_level_supplies_only_a_start():
    X, y = gaussian(80_000, 300, 5)
    level = np.zeros(len(y))
    level[np.flatnonzero(y == 0)[[1, 2, 3]]] = level[np.flatnonzero(y)[1]] = 1
    X = np.column_stack([X, level])
    slopes = Owen(regime="limit").fit(X, y).coef_[0]
    assert_allclose(slopes, reference.limit_fit(X, y)[0], atol=1e-7)


def test_results_do_not_depend_on_threads():
    X, y = gaussian(100_000, 300, 12)
    one, two = (Owen(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert (one.coef_ == two.coef_).all()
    assert (one.conf_int() == two.conf_int()).all()


def test_too_few_iterations_warn():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        Owen(max_iter=1).fit(*gaussian())


def test_diagnostics_give_the_mahalanobis_distance():
    X, y = gaussian(distance=1.5)
    X = X @ np.triu(np.ones((3, 3)))
    gap = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    expected = np.sqrt(gap @ np.linalg.solve(np.cov(X[y == 0].T, ddof=0), gap))
    assert fit_quietly(Owen(), X, y).diagnostics_[
        "mahalanobis_distance"
    ] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_log_normal_amounts_look_heavy_tailed(seed):
    X, y = gaussian(20_000, 200, 1, seed)
    assert not Owen().fit(X, y).diagnostics_["heavy_tailed"]
    assert fit_quietly(Owen(), np.exp(X), y).diagnostics_["heavy_tailed"]


def test_tens_of_thousands_of_sparse_columns():
    rng = np.random.default_rng(0)
    columns = rng.zipf(1.2, size=(8000, 6)) % 30_000
    X = sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), np.arange(8001) * 6), (8000, 30_000)
    )
    y = rng.random(8000) < 0.02 + 0.1 * (columns == 3).any(axis=1)
    model = fit_quietly(Owen(C=0.5, regime="finite"), X, y)
    residual = y - model.predict_proba(X)[:, 1]
    assert_allclose(residual @ X, model.coef_[0] / 0.5, atol=1e-6)
    default = fit_quietly(Owen(), X, y)
    assert default.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)
    with pytest.raises(ValueError, match="limit is 2,500"):
        default.conf_int()
