"""The calibrated rule, ``C="auto"``, offsets and warm starts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logit
from sklearn.metrics import log_loss

from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit._glm import third_order
from sklearn_imbalance_logit._minimax.logistic import calibration

from .. import reference
from ..samples import gaussian, mixed, one_hot, with_empty_level
from .test_classifier import hard_queries

FEW = gaussian(400, 14, 12, distance=1.5)


@pytest.mark.parametrize("seed", range(8))
def test_it_is_two_weighted_refits_and_a_shift(seed):
    X, y = mixed(seed, [300, 4000][seed % 2])
    weight = np.random.default_rng(seed).integers(3, size=len(y)) if seed > 5 else None
    model, queries = Minimax(tol=1e-6).fit(X, y, weight), hard_queries(X, seed)
    odds, bounds, _ = reference.minimax(
        X, y, queries, weight=weight, **reference.rule_of(model)
    )
    assert_allclose(model.decision_function(queries), odds, rtol=0, atol=1e-6)
    assert_allclose(model.predict_proba_bounds(queries), bounds, rtol=2e-6, atol=1e-300)


def left_out_rule(X, y, caution):
    """Return the shift and the loss of one caution, from a row at a time."""
    rows, penalty = reference.design(X), np.append(0, np.ones(X.shape[1]))
    scores = rows @ reference.logistic_fit(rows, y, penalty=penalty)
    curvature = expit(scores) * expit(-scores)
    hessian, odds = (rows.T * curvature) @ rows + np.diag(penalty), []
    for row, score, label, own in zip(rows, scores, y, curvature, strict=True):
        variance = row @ np.linalg.solve(hessian - own * np.outer(row, row), row)
        left = score + (expit(score) - label) * variance
        event, other = (
            brentq(lambda m, s=s, v=caution * variance: s + v * expit(-m) - m, -99, 99)
            for s in (left, -left)
        )
        odds.append(log_expit(event) - log_expit(other))
    shift = brentq(lambda s: expit(np.add(odds, s)).sum() - y.sum(), -20, 20)
    return shift, log_loss(y, expit(np.add(odds, shift)), normalize=False)


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_is_that_of_least_left_out_loss(seed, monkeypatch):
    # The reference takes one Newton step, with no correction of the longest.
    monkeypatch.setattr(third_order, "MOST_STEPS", 0)
    monkeypatch.setattr(calibration, "_HARMLESS_GAIN", np.inf)
    X, y = gaussian(150, 12, 8, seed, distance=1 + seed)
    cautions = np.array([1, 1 / 2, 1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 1024])
    shifts, losses = np.transpose([left_out_rule(X, y, each) for each in cautions])
    model, best = Minimax().fit(X, y), np.argmin(losses - cautions)
    assert model.caution_ == cautions[best]
    assert model.shift_ == pytest.approx(shifts[best], abs=2e-4)


def test_the_shift_suits_refits_that_are_far_from_quadratic(monkeypatch):
    monkeypatch.setattr(calibration, "CAUTIONS", np.ones(1))
    ratios = []
    for seed in range(6):
        X, y = gaussian(1200, 30, 2, seed)
        levels = one_hot(np.random.default_rng(seed).zipf(1.5, len(y)) % 25, 25)
        X = np.column_stack([X, levels / np.sqrt(levels.mean(axis=0) + 1e-3)])
        model = Minimax().fit(X[:600], y[:600])
        ratios.append(model.predict_proba(X[600:])[:, 1].mean() / y[:600].mean())
    # By the closed form alone it would be under a third.
    assert 0.8 < np.mean(ratios) < 1.2


@pytest.mark.parametrize("C", [1.0, "auto"])
@pytest.mark.parametrize("n_columns", [5, 150, 700])
def test_the_mean_probability_is_the_event_rate(C, n_columns):
    X, y = gaussian(3000, 90, n_columns, distance=2)
    model = Minimax(C=C).fit(X[:600], y[:600])
    mean = model.predict_proba(X[600:1800])[:, 1].mean()
    assert mean == pytest.approx(y[:600].mean(), rel=0.3)


@pytest.mark.parametrize("C", ["theory", np.inf])
def test_the_papers_own_predictors_are_calibrated_only_on_request(C):
    X, y = with_empty_level(300, 20)
    plain, asked = Minimax(C=C).fit(X, y), Minimax(C=C, calibrate=True).fit(X, y)
    assert (plain.caution_, plain.shift_) == (1, 0)
    assert asked.shift_ < 0
    assert asked.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)


def test_the_risk_bound_is_the_papers():
    X, y = FEW
    expected = reference.minimax(X, y, X[:9])[2].mean()
    assert Minimax().fit(X, y).excess_risk_bound(X[:9]) == pytest.approx(
        expected, abs=1e-4
    )


def test_labels_and_prevalence_keep_the_bounds_around_the_probability():
    X, y = FEW
    plain = Minimax().fit(X, y)
    model = Minimax(prevalence=0.002).fit(X, np.where(y, "a", "b"))
    moved = np.log(0.002 / 0.998 * 386 / 14)
    assert model.shift_ == -plain.shift_ != 0
    assert_allclose(-model.decision_function(X), plain.decision_function(X) + moved)
    # The penalty's factor is no part of the bounds, and moves the rule by about 1 / n.
    low, high = logit(model.predict_proba_bounds(X).T)
    assert (low - 2 / len(y) <= model.decision_function(X)).all()
    assert (model.decision_function(X) <= high + 2 / len(y)).all()


@pytest.mark.parametrize("scale", [1 / 400, 1e-9, 33.3])
def test_sampling_weights_have_no_scale(scale):
    X, y = FEW
    weight = np.random.default_rng(0).lognormal(sigma=0.4, size=len(y))
    for one, other in (("auto", "auto"), (1.0, 1 / scale)):
        assert_allclose(
            Minimax(C=other).fit(X, y, scale * weight).decision_function(X),
            Minimax(C=one).fit(X, y, weight).decision_function(X),
            atol=2e-4,
        )


def test_auto_is_a_ridge_in_the_priors_units():
    rng = np.random.default_rng(0)
    X, y = gaussian(300, 30, 2)
    X = np.column_stack([X * [1e3, 1e-4], 7 * (rng.random(300) < 0.3)])
    model = Minimax(C="auto", tol=1e-6).fit(X, y)
    C = model.C_ / np.array([*2 * X[:, :2].std(axis=0), 7]) ** 2
    expected = reference.minimax(X, y, X[:9], C, **reference.rule_of(model))[0]
    assert_allclose(model.decision_function(X[:9]), expected, atol=2e-6)


@pytest.mark.parametrize("shape", [(500, 6), (60, 400)])
def test_auto_depends_on_no_units_order_layout_or_constant_column(shape):
    X, y = gaussian(shape[0], 20, shape[1], distance=2)
    rng = np.random.default_rng(0)
    scale, order = 10.0 ** rng.integers(-6, 7, shape[1]), rng.permutation(len(y))
    moved = np.column_stack([(X + 100) * scale, np.full(len(y), 3.0)])
    expected = Minimax(C="auto").fit(X, y).decision_function(X[:30])
    model = Minimax(C="auto").fit(sparse.csr_array(moved[order]), y[order])
    moved[:, -1] = 5
    assert_allclose(model.decision_function(moved[:30]), expected, atol=2e-4)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("C", "shape"),
    [(1.0, (300, 3)), (1.0, (4000, 3)), (1.0, (40, 250)), (np.inf, (300, 3))],
)
def test_an_offset_has_a_slope_of_one(C, shape, layout):
    X, y = gaussian(shape[0], shape[0] // 8, shape[1])
    far = X.copy()
    far[:, 1] += 20
    model = Minimax(C=C, offset=1, tol=1e-6).fit(layout(far), y)
    expected = reference.minimax(X, y, X[:3], C, offset=1, **reference.rule_of(model))[
        0
    ]
    assert model.base_coef_[0, 1] == 1
    assert_allclose(model.decision_function(layout(far[:3])), expected, atol=2e-6)


@pytest.mark.parametrize("C", ["auto", "theory", np.inf])
def test_an_offset_is_found_by_name_and_raises_the_rare_class(C):
    X, y = with_empty_level(300, 20)
    frame = pd.DataFrame(X, columns=["exposure", "age", "level"])
    named = Minimax(C=C, offset="exposure").fit(frame, np.where(y, "case", "other"))
    assert named.base_coef_[0, 0] == -1
    assert_allclose(
        named.predict_proba(frame[:40])[:, 0],
        Minimax(C=C, offset=2).fit(X[:, ::-1], y).predict_proba(X[:40, ::-1])[:, 1],
        rtol=2e-4,
    )


def test_an_offset_can_be_the_only_column():
    X, y = gaussian(200, 20, 1)
    model = Minimax(offset=0).fit(X, y)
    expected = reference.minimax(X, y, X[:3], offset=0, **reference.rule_of(model))[0]
    assert_allclose(model.decision_function(X[:3]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"offset": "time"}, "no column names"),
        ({"offset": 12}, "out of range"),
        ({"offset": [0]}, "name or position"),
        ({"offset": True}, "name or position"),
        ({"calibrate": "yes"}, "calibrate"),
        ({"warm_start": 1}, "warm_start"),
        ({"C": "best"}, "'auto' or 'theory'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Minimax(**settings).fit(*FEW)


def test_an_offset_never_guesses_the_class_of_an_even_sample():
    X, y = gaussian(100, 55)
    assert Minimax(offset=0).fit(X, y).base_coef_[0, 0] == 1
    with pytest.raises(ValueError, match="rare_label"):
        Minimax(offset=0).fit(X, np.where(y, "case", "control"))


@pytest.mark.parametrize("C", [1.0, "auto", np.inf])
def test_a_warm_start_changes_only_the_work(C):
    X, y = gaussian(3000, 90, 4, distance=2.5)
    X, y = X + np.array([0, 500, 0, 0]), np.where(y, "a", "b")
    cold = Minimax(C=C, prevalence=0.001).fit(X, y)
    warm = Minimax(C=C, prevalence=0.001, warm_start=True).fit(X[:-30], y[:-30])
    warm.fit(X, y)
    assert warm.n_iter_ < cold.n_iter_ + (C == "auto")
    assert_allclose(warm.decision_function(X[:50]), cold.decision_function(X[:50]))
    assert warm.fit(X[:, :2], y).base_coef_.shape == (1, 2)


def test_one_heavy_row_does_not_use_up_the_events():
    X, y = gaussian(2600, 430, 3, distance=1.7)
    levels = np.random.default_rng(0).integers(50, size=len(y))
    X, weight = np.column_stack([X, 7 * one_hot(levels)]), np.where(y, 1, 100.5)
    train, test = (
        [each[part] for each in (X, y, weight)] for part in np.s_[:600, 600:]
    )
    model = Minimax().fit(*train)
    plug_in = expit(test[0] @ model.base_coef_[0] + model.base_intercept_)
    ours, theirs = (
        log_loss(test[1], chances, sample_weight=test[2])
        for chances in (model.predict_proba(test[0]), plug_in)
    )
    assert ours < theirs
    assert model.shift_ > -3


def test_equal_rows_of_unequal_weight_may_come_in_any_order():
    rng = np.random.default_rng(10)
    X, y = rng.normal(size=(30, 1)), np.arange(30) < 1
    X[-3:], weight = 999_999, rng.exponential(size=30)
    shifts = [Minimax().fit(X[::k], y[::k], weight[::k]).shift_ for k in (1, -1)]
    assert shifts[0] == pytest.approx(shifts[1], abs=1e-6)
