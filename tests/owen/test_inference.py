import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, log_expit

from benchmarks.designs import Design, measure
from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit.exceptions import SeparationWarning
from tests import reference, samples


def inverse_around(bread, meat):
    return np.linalg.solve(bread, np.linalg.solve(bread, meat).T)


@pytest.mark.parametrize("C", [np.inf, 0.05])
@pytest.mark.parametrize("n_rows", [2000, 120_000])
def test_the_limits_covariances_are_the_formulas(C, n_rows):
    X, y = samples.gaussian(n_rows, 60, 3)
    _, p, U = reference.limit_fit(X, y, C)
    U, n, prior = U - p @ U, y.sum(), np.eye(3) / C
    bread, V = n * (U.T * p) @ U + prior, n**2 * (U.T * p**2) @ U
    model = Owen(C=C).fit(X, y)
    conditional = inverse_around(bread, V + prior)
    population = conditional + inverse_around(bread, n * np.cov(X[y == 1].T))
    assert_allclose(model.covariance("conditional"), conditional, 1e-5, 1e-10)
    assert_allclose(model.covariance(), population, 1e-5, 1e-10)


def test_the_ordinary_fit_has_the_class_by_class_sandwich():
    X, y = samples.gaussian(400, 120, 2)
    A = reference.design(X)
    p = expit(A @ reference.logistic_fit(A, y))
    scores = A * (p - y)[:, None]
    meat = 280 * np.cov(scores[y == 0].T, ddof=0) + 120 * np.cov(scores[y == 1].T)
    expected = inverse_around((A.T * p * (1 - p)) @ A, meat)[1:, 1:]
    assert_allclose(Owen(regime="finite").fit(X, y).covariance(), expected, 1e-6)


def test_one_event_borrows_the_models_spread_and_the_normal_quantile():
    X = np.append(stats.norm.ppf((np.arange(50_000) + 0.5) / 50_000), 0.5)[:, None]
    model = Owen().fit(X, np.arange(len(X)) == 50_000)
    assert_allclose(model.conf_int(), [[0.5 - 1.96, 0.5 + 1.96]], atol=0.01)


@pytest.mark.parametrize("kind", ["population", "conditional"])
def test_corrections_vanish_on_large_samples(kind):
    model = Owen().fit(*samples.gaussian(200_000, 4000, 2, distance=0.5))
    reach = 1.96 * np.sqrt(model.covariance(kind).diagonal())
    ends = (model.conf_int(kind=kind) - model.coef_.T) / reach[:, None]
    assert_allclose(ends, [[-1, 1]] * 2, rtol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_an_interval_reaches_zero_at_its_p_value(seed):
    model = Owen().fit(*samples.gaussian(300, 15, 2, seed))
    for column, p_value in enumerate(model.summary().columns["p_value"][1:]):
        assert np.abs(model.conf_int(1 - p_value)[column]).min() < 1e-7


def test_intervals_nest_and_hold_the_estimate():
    X, y = samples.gaussian(5000, 10, 15)
    model = samples.fit_quietly(Owen(), X, y)
    X = np.vstack([X[:50], X[y == 1].mean(axis=0)])
    slopes, chances = model.coef_.T, model.predict_proba(X)[:, 1:]
    for level in (0.01, 0.5, 0.95, 0.999999):
        wider = model.conf_int(level), model.predict_proba_interval(X, level)
        for inner, outer in zip((slopes, chances), wider, strict=True):
            assert (outer[:, 0] <= inner[:, 0] + 1e-12).all()
            assert (outer[:, -1] >= inner[:, -1] - 1e-12).all()
        slopes, chances = wider


def test_one_influential_row_does_not_swamp_the_other_slopes():
    X, y = samples.gaussian(5000, 200, 3)
    plain = np.ptp(Owen().fit(X, y).conf_int(), axis=1)
    X[y.argmin(), 0] = 12
    assert (np.ptp(Owen().fit(X, y).conf_int(), axis=1)[1:] < 1.5 * plain[1:]).all()


def test_a_known_prevalence_takes_the_counts_variance_away():
    X, y = samples.gaussian(5000, 100, 1)
    row = X[y == 1].mean(axis=0, keepdims=True)
    unknown = np.ptp(Owen().fit(X, y).predict_proba_interval(row))
    known = np.ptp(Owen(prevalence=0.02).fit(X, y).predict_proba_interval(row))
    assert known < unknown / 3


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
@pytest.mark.parametrize("seed", range(3))
def test_a_diverging_terms_bound_is_the_profile_likelihoods(level, seed):
    X, y = samples.with_empty_level(600, 40, seed)
    with pytest.warns(SeparationWarning):
        model = Owen(regime="finite").fit(X, y)
    A, sign = reference.design(X[:, :2]), 2 * y - 1

    def loss(value):
        offset = value * X[:, 2]
        scores = A @ reference.logistic_fit(A, y, offset=offset) + offset
        return -log_expit(sign * scores).sum()

    bound = brentq(lambda value: loss(value) - loss(-40) + np.log1p(-level), -10, 10)
    assert_allclose(model.conf_int(level)[2], [-np.inf, bound], atol=0.02)


@pytest.mark.parametrize("n_rows", [3000, 400_000])
def test_a_level_without_events_obeys_the_rule_of_three(n_rows):
    y = np.arange(n_rows) < 300
    X = (np.arange(n_rows) >= n_rows - (n_rows - 300) // 100)[:, None]
    with pytest.warns(SeparationWarning):
        model = Owen().fit(X, y)
    # At an odds ratio of one the level would have had 300 / 99 events.
    assert_allclose(np.exp(model.conf_int()[0]), [0, 2.996 * 99 / 300], rtol=0.02)


@pytest.mark.parametrize("regime", ["auto", "finite"])
def test_a_wild_value_cannot_lend_a_level_false_precision(regime):
    X, y = samples.with_empty_level()
    # The level's only event is fitted perfectly, whatever the level's coefficient.
    X[y.argmax(), [0, 2]] = 999_999, 1
    with pytest.warns(SeparationWarning, match="'x2'"):
        model = Owen(regime=regime).fit(X, y)
    assert np.isneginf(model.conf_int()[2, 0])
    assert np.isnan(model.summary().columns["p_value"][3])


@pytest.mark.parametrize(
    "design",
    [
        Design("Gaussian", 10, 5, 1, 2000),
        Design("binary", 30, 4, 1, 2000),
        Design("skewed", 30, 4, 1, 2000, weighted=True),
        Design("Gaussian", 30, 10, 2, 300),
    ],
    ids=str,
)
def test_coverage(design):
    slopes, probabilities = measure(design, 200)[:2]
    assert 0.93 <= slopes <= 0.98
    assert 0.93 <= probabilities <= 0.98
