"""A sentinel that other columns share, against the same model without it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier
from sklearn_imbalance_logit.exceptions import SeparationWarning
from tests import samples

SENTINELS = [999, -999_999, 999_999_999]
SETTINGS = [{"regime": "finite"}, {"regime": "limit"}, {"firth": True}]


def with_gaps(with_events=True):
    X, y = samples.gaussian(2000, 150, 3)
    missing = np.random.default_rng(1).random(len(y)) < 0.05
    return X, y, missing & (with_events | (y == 0))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("sentinel", SENTINELS)
def test_a_flag_cancels_its_sentinel(sentinel, settings, layout):
    X, y, missing = with_gaps()
    clean, coded = np.column_stack([X, missing]), np.column_stack([X, missing])
    clean[missing, 0], coded[missing, 0] = 0, sentinel
    expected, model = Owen(**settings).fit(clean, y), Owen(**settings)
    model.fit(layout(coded), y)
    assert_allclose(
        model.decision_function(coded), expected.decision_function(clean), atol=1e-5
    )
    assert_allclose(model.conf_int()[:3], expected.conf_int()[:3], atol=1e-3)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("sentinel", SENTINELS)
def test_columns_that_share_a_sentinel_keep_their_differences(sentinel, settings):
    X, y, missing = with_gaps()
    X[missing, :2] = sentinel
    apart = np.column_stack([X[:, 0], X[:, 1] - X[:, 0], X[:, 2]])
    assert_allclose(
        Owen(**settings).fit(X, y).decision_function(X),
        Owen(**settings).fit(apart, y).decision_function(apart),
        atol=1e-5,
    )


def test_the_prior_free_minimax_rule_does_not_see_a_flagged_sentinel():
    X, y, missing = with_gaps()
    clean, coded = np.column_stack([X, missing]), np.column_stack([X, missing])
    clean[missing, 0], coded[missing, 0] = 0, 999_999_999
    scores = [
        SampleMinimaxClassifier(C=np.inf).fit(each, y).decision_function(each[:60])
        for each in (clean, coded)
    ]
    assert_allclose(*scores, atol=2e-4)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("regime", ["finite", "limit"])
@pytest.mark.parametrize("sentinel", [99, *SENTINELS])
def test_a_flag_without_events_leaves_its_rows_usable_probabilities(
    sentinel, regime, layout
):
    X, y, missing = with_gaps(with_events=False)
    coded = np.column_stack([X, missing])
    coded[missing, 0] = sentinel
    with pytest.warns(SeparationWarning):
        model = Owen(regime=regime).fit(layout(coded), y)
    assert 0.05 < model.predict_proba(coded[missing])[:, 1].sum() < 1.6
    others = Owen(regime=regime).fit(X[~missing], y[~missing])
    assert_allclose(model.coef_[:, :3], others.coef_, rtol=1e-6)


def test_the_origin_of_an_offset_does_not_move_such_rows():
    X, y, missing = with_gaps(with_events=False)
    X[missing, 0], found = -999_999, []
    for origin in (0, 8):
        coded = np.column_stack([X[:, :2], missing, X[:, 2] + origin])
        model = samples.fit_quietly(Owen(regime="finite", offset=-1), coded, y)
        found.append(model.decision_function(coded[missing]))
    assert_allclose(*found, atol=1e-6)


def test_a_rounded_total_is_redundant_once_its_odd_rows_are_separated():
    X, y = samples.gaussian(1500, 160, 4)
    first, second = np.zeros((2, len(y)))
    first[np.r_[np.flatnonzero(y)[:1], np.flatnonzero(y == 0)[:13]]] = 1
    second[np.flatnonzero(y == 0)[20:35]] = [0.5] * 4 + [0.83] * 11
    X = np.column_stack([first, second, X])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    totalled = np.column_stack([X, (X[:, 0] + X[:, 1]).round(5)])
    plain, model = (
        samples.fit_quietly(Owen(regime="finite"), each, y) for each in (X, totalled)
    )
    assert_allclose(model.coef_[0, 2:6], plain.coef_[0, 2:], rtol=1e-6)
    assert model.predict_proba(totalled[second > 0])[:, 1].sum() < 1.6


@pytest.mark.parametrize("sentinel", SENTINELS)
def test_single_precision_keeps_the_other_rows_digits(sentinel):
    X, y, missing = with_gaps()
    clean = np.column_stack([X, missing]).astype(np.float32)
    coded = clean.copy()
    clean[missing, :2], coded[missing, :2] = 0, sentinel
    slopes = [
        Owen(regime="finite").fit(each, y).coef_[0, :3] for each in (clean, coded)
    ]
    assert_allclose(*slopes, rtol=1e-6)


@pytest.mark.parametrize("n_coded", [1, 3])
@pytest.mark.parametrize("sentinel", SENTINELS)
def test_a_sentinel_does_not_hide_that_a_level_has_no_events(sentinel, n_coded):
    X, y, missing = with_gaps()
    level = (np.arange(len(y)) % 60 == 0) & (y == 0)
    ends = []
    for code in (0, sentinel):
        coded = np.column_stack([level, X, missing])
        coded[missing, :n_coded] = code
        with pytest.warns(SeparationWarning):
            ends.append(Owen(regime="finite").fit(coded, y).conf_int()[:4])
    assert ends[1][0, 0] == -np.inf
    assert_allclose(*ends, atol=0.02)


def test_a_row_that_breaks_an_identity_earns_the_ordinary_fit_no_credit():
    X, y = samples.gaussian(500, 60, 2)
    parts = np.round(50 + 20 * X)
    X = np.column_stack([parts, parts.sum(axis=1)])
    # Fitted as it stands, the total's error of 1 takes a slope that no prior allows.
    odd = np.argmax(X[:, 2] * (y == 0))
    X[odd] = 4 * X[odd] + [0, 0, 1]
    model = samples.fit_quietly(Owen(), X, y)
    assert np.abs(model.coef_).max() < 0.5


@pytest.mark.parametrize("n_rows", [1, 3])
@pytest.mark.parametrize("sentinel", SENTINELS)
def test_a_flag_of_very_few_rows_leaves_them_usable_probabilities(sentinel, n_rows):
    X, y, _ = with_gaps()
    missing = np.isin(np.arange(len(y)), np.flatnonzero(y == 0)[:n_rows])
    coded = np.column_stack([X, missing])
    coded[missing, 0] = sentinel
    model = samples.fit_quietly(Owen(regime="finite"), coded, y)
    assert 1e-4 < model.predict_proba(coded[missing])[:, 1].mean() < 0.2


def test_a_level_without_events_is_not_made_certain_by_its_large_values():
    X, y = samples.gaussian(20_000, 3000, 2)
    level = np.isin(np.arange(len(y)), np.flatnonzero(y == 0)[:40])
    X[level, 0] += 300
    X = np.column_stack([X, level])
    assert samples.fit_quietly(Owen(), X, y).predict_proba(X[level])[:, 1].mean() < 0.3
