import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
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
    model = Owen(C=C, regime="limit").fit(X, y)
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


def glm(X, y, **settings):
    return sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), **settings)


def test_the_model_covariance_and_the_likelihood_are_statsmodels():
    X, y = samples.gaussian(3000, 400)
    X = X * [1, 1e-3, 1] + [0, 0, 2000]
    model, peer = Owen(regime="finite").fit(X, y), glm(X, y).fit(tol=1e-12)
    assert_allclose(model.covariance("model", intercept=True), peer.cov_params(), 1e-5)
    assert model.log_likelihood_ == pytest.approx(peer.llf)
    robust = glm(X, y).fit(cov_type="HC0").bse
    assert_allclose(np.sqrt(model.covariance(intercept=True).diagonal()), robust, 3e-3)


@pytest.mark.parametrize("spread", [0.4, 2.0])
@pytest.mark.parametrize(("n_rows", "rtol"), [(300, 1e-6), (400_000, 1e-3)])
def test_a_standard_error_is_the_larger_of_the_models_and_hc3(spread, n_rows, rtol):
    X, y = samples.gaussian(n_rows, 30, 4)
    X[y == 1] *= spread
    X[y.argmin(), 0] = 9
    A = reference.design(X)
    p = expit(A @ reference.logistic_fit(A, y))
    inverse = np.linalg.inv((A.T * p * (1 - p)) @ A)
    leverage = np.minimum(p * (1 - p) * (A @ inverse * A).sum(axis=1), 0.75)
    hc3 = (((A @ inverse).T * (y - p) / (1 - leverage)) ** 2).sum(axis=1)
    table = Owen(regime="finite").fit(X, y).summary(method="wald").columns
    assert_allclose(table["std_error"] ** 2, np.maximum(hc3, inverse.diagonal()), rtol)
    assert_allclose(table["upper"] - table["estimate"], 1.959964 * table["std_error"])


def test_one_event_borrows_the_models_spread():
    X = np.append(stats.norm.ppf((np.arange(50_000) + 0.5) / 50_000), 0.5)[:, None]
    model = Owen(regime="limit").fit(X, np.arange(len(X)) == 50_000)
    assert_allclose(model.covariance(), 1, atol=0.01)
    assert_allclose(model.conf_int(), [[0.5 - 1.96, 0.5 + 1.96]], atol=0.01)


def test_a_known_prevalence_takes_the_counts_variance_away():
    X, y = samples.gaussian(5000, 100, 1)
    row = X[y == 1].mean(axis=0, keepdims=True)
    unknown = np.ptp(Owen().fit(X, y).predict_proba_interval(row))
    known = np.ptp(Owen(prevalence=0.02).fit(X, y).predict_proba_interval(row))
    assert known < unknown / 3


def test_the_conditional_interval_is_the_limits_whichever_fit_is_shown():
    X, y = samples.gaussian(600, 150)
    model, limit = samples.fit_quietly(Owen(), X, y), Owen(regime="limit").fit(X, y)
    assert model.regime_ == "finite"
    assert_allclose(
        model.conf_int(kind="conditional"), limit.conf_int(kind="conditional")
    )
    assert_allclose(
        model.summary(kind="conditional").columns["estimate"][1:], limit.coef_[0]
    )


@pytest.mark.parametrize("noise", [0, 1e-13, 1e-7])
def test_whole_weights_need_a_stated_meaning(noise):
    X, y = samples.gaussian()
    weight = np.where(y, 1, 50) * (1 + noise)
    model, told = (
        Owen().fit(X, y, weight),
        Owen(weight_type="frequency").fit(X, y, weight),
    )
    assert_allclose(model.coef_, told.coef_)
    for ask in (
        model.covariance,
        model.conf_int,
        model.summary,
        lambda: model.wald_test([0]),
    ):
        with pytest.raises(ValueError, match="weight_type"):
            ask()
    kept = np.arange(len(y)) % 3 > 0
    masked = Owen().fit(X, y, kept * (1 + noise))
    assert_allclose(masked.conf_int(), Owen().fit(X[kept], y[kept]).conf_int(), 1e-5)


def test_a_down_sampled_majority_keeps_its_sampling_error():
    X, y = samples.gaussian(400, 200)
    weight = np.where(y, 1.0, 100.0)
    model = Owen(regime="finite", weight_type="sampling").fit(X, y, weight)
    peer = glm(X, y, var_weights=weight).fit(cov_type="HC0")
    assert_allclose(np.sqrt(model.covariance().diagonal()), peer.bse[1:], 0.01)
    assert (np.diff(model.conf_int(method="wald"))[:, 0] > 3.9 * peer.bse[1:]).all()


@pytest.mark.parametrize("size", [1e160, -1e300])
def test_a_huge_query_has_an_interval(size):
    model = samples.fit_quietly(Owen(), *samples.with_empty_level())
    ends = model.predict_proba_interval(size * np.eye(3))
    assert ((ends == 0) | (ends == 1)).all()
    assert (ends[0] == (size > 0)).all()
