"""Which fit the defaults make, and what they say of it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit.exceptions import (
    RegimeWarning,
    SeparationWarning,
    SizeLimitError,
)
from tests import reference, samples


def ordinary(X, y):
    return reference.logistic_fit(reference.design(X), y)[1:]


def test_a_vast_majority_gets_the_limit_in_silence():
    X, y = samples.gaussian(20_000, 60)
    model = Owen().fit(X, y)
    assert model.regime_ == "limit"
    assert (model.limit_coef_ == model.coef_).all()
    assert "times the events'" in model.summary().header["Because"]
    chances = model.predict_proba(X)[np.arange(len(y)), y]
    assert model.log_likelihood_ == pytest.approx(np.log(chances).sum())


def test_a_thin_majority_gets_the_ordinary_fit_and_keeps_the_limit():
    X, y = samples.gaussian(2000, 400)
    model = Owen().fit(X, y)
    assert model.diagnostics_["reason"].endswith("over 0.25")
    assert (model.regime_, model.C_) == ("finite", np.inf)
    assert_allclose(model.coef_[0], ordinary(X, y), atol=1e-8)
    assert_allclose(model.limit_coef_[0], reference.limit_fit(X, y)[0], atol=1e-7)


@pytest.mark.parametrize("value", [30, 90])
def test_one_outlying_event_rules_the_limit_out(value):
    X, y = samples.gaussian(30_000, 100, 1, distance=0.5)
    X[y.argmax()] = value
    model = Owen().fit(X, y)
    assert "standard errors from the ordinary" in model.diagnostics_["reason"]
    assert_allclose(model.coef_[0], ordinary(X, y), atol=1e-8)


@pytest.mark.parametrize("seed", range(20))
def test_the_limit_is_only_taken_near_the_ordinary_fit(seed):
    X, y = samples.mixed(seed, 6000)
    model, plain = (
        samples.fit_quietly(Owen(regime=r), X, y) for r in ("auto", "finite")
    )
    errors = np.sqrt(plain.covariance("model").diagonal())
    if np.isinf(model.C_):
        assert np.nanmax(np.abs(model.coef_ - plain.coef_) / errors) < 0.6


def test_an_overfitted_model_is_shrunk_but_its_intervals_are_not():
    X, y = samples.gaussian(500, 25, 20, distance=1.5)
    with pytest.warns(RegimeWarning, match="times the ridge's. C='auto'"):
        model = Owen().fit(X, y)
    tuned = Owen(C="auto").fit(X, y)
    assert model.C_ == tuned.C_
    assert_allclose(model.predict_proba(X), tuned.predict_proba(X), 1e-6)
    assert_allclose(model.conf_int(), Owen(regime="finite").fit(X, y).conf_int(), 1e-4)
    assert_allclose(model.summary().columns["estimate"][1:], ordinary(X, y), atol=1e-6)
    assert_allclose(model.summary().columns["prediction"][1:], model.coef_[0])
    assert model.log_likelihood_ == pytest.approx(
        Owen(regime="finite").fit(X, y).log_likelihood_
    )
    assert "unpenalised" in model.summary().header["Method"]
    assert "the penalised" in tuned.summary().header["Method"]
    assert (np.diff(tuned.conf_int()) < np.diff(model.conf_int())).all()


@pytest.mark.parametrize("regime", ["auto", "limit", "finite"])
def test_a_diverging_term_changes_no_other(regime):
    X, y = samples.with_empty_level(6000)
    X[:, 1] = np.exp(2 * X[:, 1])
    rest = X[:, 2] == 0
    model = samples.fit_quietly(Owen(regime=regime), X, y)
    plain = samples.fit_quietly(Owen(regime=regime), X[rest, :2], y[rest])
    assert_allclose(model.coef_[:, :2], plain.coef_, 1e-6)
    assert_allclose(model.conf_int()[:2], plain.conf_int(), 1e-4)
    assert model.log_likelihood_ == pytest.approx(plain.log_likelihood_)
    # The level's own slope is where its rows balance the prior.
    theta = model.summary().columns["estimate"]
    pull = expit(reference.design(X[~rest]) @ theta).sum()
    assert pull == pytest.approx(-model.coef_[0, 2] / 2.5**2, rel=1e-5)
    assert model.limit_coef_ is None


@pytest.mark.parametrize("C", [0.1, "auto"])
def test_a_finite_c_needs_no_warning(C):
    for X, y in (samples.separated(), samples.with_empty_level()):
        model = Owen(C=C).fit(X, y)
        assert set(model.summary().columns["status"]) == {"ok"}
        assert np.isfinite(model.conf_int()).all()


def identifiers(n_rows, n_columns):
    rng = np.random.default_rng(0)
    columns = rng.zipf(1.2, size=(n_rows, 3)) % n_columns
    parts = np.ones(columns.size), columns.ravel(), 3 * np.arange(n_rows + 1)
    return sparse.csr_array(parts, (n_rows, n_columns)), rng.random(n_rows) < 0.03


def test_an_unfinished_wide_solve_is_not_called_separated():
    X, y = identifiers(8000, 3000)
    with pytest.warns(ConvergenceWarning) as caught:
        Owen(regime="finite", max_iter=1).fit(X, y)
    assert "completely" not in str(caught[0].message)
    with pytest.warns(RegimeWarning, match="over 2,500 columns") as caught:
        Owen().fit(X, y)
    assert not issubclass(caught[0].category, SeparationWarning)


def test_intervals_are_prepared_as_asked():
    X, y = identifiers(3000, 301)
    model = Owen(C=1).fit(X, y)
    assert len(pickle.dumps(model)) < 3 * model.coef_.nbytes
    with pytest.raises(ValueError, match=r"intervals='auto'.*intervals=True"):
        model.conf_int()
    with pytest.raises(ValueError, match="intervals=False"):
        Owen(C=1, intervals=False).fit(X[:, :5], y).summary()
    with pytest.raises(SizeLimitError, match="2,500"):
        Owen(intervals=True).fit(*identifiers(100, 2501))
    told = Owen(C=1, intervals=True).fit(X, y)
    assert_allclose(told.coef_, model.coef_, atol=1e-6)
    assert np.isfinite(told.conf_int()).all()


@pytest.mark.parametrize("settings", [{}, {"C": 1}, {"C": "auto"}, {"firth": True}])
def test_a_warm_start_saves_iterations_and_changes_nothing(settings):
    X, y = samples.gaussian(5000, 40)
    warm = Owen(warm_start=True, **settings).fit(X[:4900], y[:4900]).fit(X, y)
    cold = Owen(**settings).fit(X, y)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-7)
    assert warm.n_iter_ <= cold.n_iter_
    assert_allclose(warm.fit(X[:, :2], y).coef_, cold.fit(X[:, :2], y).coef_)


@pytest.mark.parametrize("powers", [3, 4])
@pytest.mark.parametrize(
    "settings", [{"regime": "finite"}, {"regime": "limit"}, {"firth": True}]
)
def test_a_raw_polynomial_is_the_centred_one(powers, settings):
    rng = np.random.default_rng(0)
    year = rng.integers(2005, 2026, 8000) * 1.0
    u = (year - 2015) / 6
    y = rng.random(8000) < expit(0.4 * u**3 - 0.8 * u - 3.5)
    raw, centred = (v[:, None] ** np.arange(1, powers + 1) for v in (year, u))
    first, second = (
        samples.fit_quietly(Owen(**settings), X, y) for X in (raw, centred)
    )
    assert_allclose(first.predict_proba(raw), second.predict_proba(centred), 1e-4)
    assert_allclose(
        first.predict_proba_interval(raw), second.predict_proba_interval(centred), 1e-3
    )
    assert_allclose(first.conf_int()[-1] * 6**powers, second.conf_int()[-1], 1e-3)


def test_a_column_too_near_rounding_is_named():
    X, y = samples.gaussian()
    total = np.column_stack([X, X.sum(axis=1)])
    with pytest.warns(RegimeWarning, match="Too little of 'x3'"):
        model = Owen().fit(total.astype(np.float32), y)
    assert_allclose(
        model.predict_proba(total), Owen().fit(total, y).predict_proba(total), 1e-4
    )


@pytest.mark.parametrize("seed", range(40))
def test_order_changes_no_probability_on_degenerate_designs(seed):
    rng = np.random.default_rng(seed)
    n_rows, width = rng.integers(8, 80), rng.integers(2, 9)
    X = 1.0 * rng.integers(rng.integers(2, 4), size=(n_rows, width))
    X = np.column_stack([X, samples.one_hot(rng.integers(4, size=n_rows), 4), X[:, 0]])
    y = np.arange(n_rows) < rng.integers(1, n_rows // 2)
    rows, columns = rng.permutation(n_rows), rng.permutation(X.shape[1])
    first = samples.fit_quietly(Owen(), X, y)
    second = samples.fit_quietly(Owen(), X[rows][:, columns], y[rows])
    assert_allclose(
        first.predict_proba(X), second.predict_proba(X[:, columns]), atol=1e-6
    )
    alone = [first.predict_proba_interval(row[None])[0] for row in X[:4]]
    assert_allclose(alone, first.predict_proba_interval(X[:4]), atol=1e-9)


def test_a_saved_model_holds_no_training_value():
    X, y = samples.with_empty_level()
    X = np.column_stack(
        [X * [1e4, 1, 3.3] + [1.7e9, 2020.5, 777.7], np.full(len(y), 7.3)]
    )
    saved = pickle.dumps(samples.fit_quietly(Owen(), X, y))
    assert not [v for v in np.unique([X, -X]) if v.tobytes() in saved]


def test_more_columns_than_rows_need_no_search_of_the_cone(monkeypatch):
    monkeypatch.setattr("sklearn_imbalance_logit._glm.cone.nnls", None)
    with pytest.warns(SeparationWarning, match="completely separated"):
        model = Owen().fit(*samples.gaussian(150, 15, 280))
    assert model.diagnostics_["limit_exists"] is False
