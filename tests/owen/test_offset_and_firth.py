import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, softmax

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from tests import samples


def exposed(n_rows=4000, level=-3.0):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(n_rows, 2)), np.log(rng.random(n_rows)) + 50])
    return X, 1 * (rng.random(n_rows) < expit(X @ [0.7, 0, 1] + level - 50))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_rows", "level"), [(4000, -3), (4000, 3), (150_000, -5)])
def test_an_offset_is_statsmodels(layout, n_rows, level):
    X, y = exposed(n_rows, level)
    model = Owen(offset=2, regime="finite", rare_label=1).fit(layout(X), y)
    peer = sm.GLM(
        y, sm.add_constant(X[:, :2]), sm.families.Binomial(), offset=X[:, 2]
    ).fit(tol=1e-12)
    assert_allclose(
        np.append(model.intercept_, model.coef_), [*peer.params, 1], atol=1e-6
    )
    assert_allclose(
        model.conf_int(kind="model", method="wald")[:2], peer.conf_int()[1:], atol=1e-5
    )
    assert_allclose(model.conf_int(kind="model")[:2], peer.conf_int()[1:], atol=0.01)
    assert model.summary().columns["status"][3] == "offset"


def test_the_limit_tilts_from_the_offset():
    X, y = exposed()
    model = Owen(offset=-1, regime="limit").fit(X, y)
    tilt = softmax(model.decision_function(X[y == 0]))
    assert model.coef_[0, 2] == 1
    assert_allclose(tilt @ X[y == 0, :2], X[y == 1, :2].mean(axis=0), atol=1e-7)


@pytest.mark.parametrize("settings", [{}, {"C": 0.01}, {"C": "auto"}, {"firth": True}])
def test_an_offset_belongs_to_the_events_in_every_fit(settings):
    X, y = exposed()
    frame = pd.DataFrame(X, columns=["a", "b", "time"])
    named = samples.fit_quietly(
        Owen(offset="time", **settings), frame, np.where(y, "fraud", "ok")
    )
    plain = samples.fit_quietly(Owen(offset=2, **settings), X, y)
    assert plain.coef_[0, 2] == 1
    assert_allclose(named.predict_proba(frame)[:, 0], plain.predict_proba(X)[:, 1])


def test_an_offset_that_separates_the_classes_is_no_separation():
    X, y = samples.gaussian(300, 60, 2)
    X[:, 1] = 2 * y - 1
    peer = sm.GLM(
        y, sm.add_constant(X[:, 0]), sm.families.Binomial(), offset=X[:, 1]
    ).fit()
    assert_allclose(
        Owen(offset=1, regime="finite").fit(X, y).coef_[0, 0], peer.params[1]
    )


FIRTH_CASES = {
    "plain": samples.gaussian(200, 15),
    "empty level": samples.with_empty_level(300, 30),
    "separated": samples.separated(80),
    "many columns": samples.gaussian(5000, 60, 22),
}


@pytest.mark.parametrize("case", FIRTH_CASES)
def test_firths_fit_is_firthmodels(case):
    X, y = FIRTH_CASES[case]
    model = Owen(firth=True).fit(X, y)
    peer = FirthLogisticRegression(
        backend="numpy", gtol=1e-8, xtol=1e-8, max_iter=200
    ).fit(X, y)
    assert_allclose(model.coef_[0], peer.coef_, atol=1e-6)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean())
    expected = peer.conf_int(
        method="pl", features=[0, 1, X.shape[1] - 1], max_iter=200
    )[: X.shape[1]]
    error = np.abs(model.conf_int(kind="model") - expected) / np.diff(expected)
    assert np.nanmax(error) < 0.015
    p_values = model.summary(kind="model").columns["p_value"][1:3]
    assert_allclose(p_values, peer.lrt([0, 1]).lrt_pvalues_[:2], 0.03, 1e-12)


def test_firths_fit_adds_a_half_to_each_cell_and_takes_counts():
    X, y, counts = np.c_[[1, 1, 0, 0], [2, 2, 0, 0]], [1, 0, 1, 0], [0, 20, 7, 90]
    model = Owen(firth=True, weight_type="frequency").fit(X, y, counts)
    assert_allclose(np.exp(model.coef_[0]), [0.5 / 20.5 / (7.5 / 90.5), 1], 1e-6)


@pytest.mark.parametrize("settings", [{"C": 1.0}, {"C": "auto"}, {"regime": "limit"}])
def test_firth_takes_no_other_penalty(settings):
    with pytest.raises(ValueError, match="contradicts"):
        Owen(firth=True, **settings).fit(*samples.gaussian())


@pytest.mark.parametrize("seed", range(4))
def test_firths_fit_converges_on_nearly_redundant_columns(seed):
    X, y = samples.gaussian(300, 15, 8, seed, 3)
    mixing = np.eye(8) - np.eye(8, k=1) * 4
    plain, mixed = (
        Owen(firth=True, intervals=False).fit(each, y) for each in (X, X @ mixing)
    )
    assert mixed.n_iter_[0] < 30
    assert_allclose(mixed.coef_ @ mixing.T, plain.coef_, atol=1e-4)


@pytest.mark.parametrize("n_levels", [3, 12, 30])
def test_firths_fit_takes_a_tiny_reference_level_of_events_alone(n_levels):
    rng = np.random.default_rng(0)
    sizes, events = rng.integers(5000, 10000, n_levels), rng.integers(3, 40, n_levels)
    sizes[0] = events[0] = 2
    X, y = np.tile(np.eye(n_levels)[:, 1:], (2, 1)), np.repeat([1, 0], n_levels)
    model = Owen(firth=True, weight_type="frequency", intervals=False)
    model.fit(X, y, np.r_[events, sizes - events])
    log_odds = np.log((events + 0.5) / (sizes - events + 0.5))
    assert_allclose(model.coef_[0], log_odds[1:] - log_odds[0], atol=1e-6)
