"""Smooth terms find curves and pairs, whatever the variables' units."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit._validation import frames
from sklearn_imbalance_logit.plot import EffectCurveDisplay
from tests.samples import patients

rng = np.random.default_rng(0)
BENT = pd.DataFrame(
    rng.normal(size=(6000, 4)), columns=["bent", "left", "right", "noise"]
)
LABELS = (
    rng.logistic(size=6000)
    < np.sin(2 * BENT["bent"]) + BENT["left"] * BENT["right"] - 3.5
)
MODEL = Owen(smooth=True).fit(BENT, LABELS)
FRAME, y = patients(1500)


def test_a_curve_and_its_band_follow_the_truth():
    curve = MODEL.effect_curve("bent").to_pandas().query("abs(value) < 2")
    truth = np.sin(2 * curve["value"])
    assert np.abs(curve["estimate"] - truth).mean() < 0.15
    assert truth.between(curve["lower"], curve["upper"]).mean() > 0.85
    assert (curve["upper"] - curve["lower"]).mean() < 0.8


def test_the_summary_ranks_variables_and_the_one_true_pair():
    table = MODEL.summary().to_pandas()
    assert list(table.index[:2]) == ["left:right", "bent"]
    assert list(table["status"]).count("pair") == 1
    assert table["importance"]["bent"] == pytest.approx(
        MODEL.explain(BENT)["bent"].std(ddof=0)
    )
    assert "left:right" in MODEL.summary().to_latex()
    corners = MODEL.effect_curve(("right", "left"), grid=([-1, 1], [-1, 1]))
    shares = corners.columns["estimate"] / [1, -1, -1, 1]
    assert ((shares > 0.5) & (shares < 1.1)).all()


@pytest.mark.parametrize("change", [np.exp, np.negative, lambda x: 1e9 + x**3])
def test_a_monotone_change_of_units_changes_nothing(Classifier, change):
    frames = FRAME, FRAME.assign(age=change(FRAME["age"]))
    scores = [Classifier(smooth=True).fit(f, y).decision_function(f) for f in frames]
    assert_allclose(*scores, atol=2e-4)


def test_a_wild_value_scores_as_the_end_of_the_range(Classifier):
    rows = FRAME.iloc[[0] * 4].assign(age=[1e300, 90, -1e300, 20])
    scores = Classifier(smooth=True).fit(FRAME, y).decision_function(rows)
    assert_allclose(scores[::2], scores[1::2])


def test_weights_offsets_groups_and_prevalence(Classifier):
    frame, weight = FRAME.assign(exposure=np.sin(FRAME.index)), 1 + FRAME.index % 3
    model = Classifier(smooth=True, offset="exposure", prevalence=0.01)
    model.fit(frame, y, weight, groups=FRAME.index // 5)
    assert model.predict_proba(frame)[:, 1].mean() == pytest.approx(0.01, rel=0.15)
    assert_allclose(
        np.diff(model.explain(frame[:9])["exposure"]), np.diff(frame["exposure"][:9])
    )


def test_a_number_for_c_is_kept(Classifier):
    assert Classifier(smooth=True, C=1.0).fit(FRAME, y).C_ == 1
    assert Minimax().fit(FRAME, y).C_ == 1


@pytest.mark.parametrize(
    ("settings", "X", "error", "message"),
    [
        ({}, sparse.csr_array(BENT), TypeError, "Sparse input is not supported"),
        ({"formula": "bent"}, BENT, ValueError, "takes no formula"),
        ({"firth": True}, BENT, ValueError, "contradicts smooth"),
        ({}, BENT.replace(BENT.iloc[0, 0], np.inf), ValueError, "infinity.*'bent'"),
    ],
)
def test_refusals(settings, X, error, message):
    with pytest.raises(error, match=message):
        Owen(smooth=True, **settings).fit(X, LABELS)


def test_constant_and_empty_columns_do_no_harm(Classifier):
    extra = FRAME.assign(same=3.0, empty=np.nan, word="x")
    scores = [
        Classifier(smooth=True).fit(f, y).decision_function(f) for f in (FRAME, extra)
    ]
    assert_allclose(*scores, atol=0.02)
    alone = Classifier(smooth=True).fit(extra[["same"]], y)
    assert_allclose(alone.predict_proba(extra[["same"]])[:, 1], y.mean(), 0.02)


def test_rows_that_are_remade_on_each_pass_give_the_same_fit(monkeypatch):
    monkeypatch.setattr(frames, "_KEPT_VALUES", 0)
    monkeypatch.setattr(frames, "_BLOCK_VALUES", 0)
    assert_allclose(Owen(smooth=True).fit(BENT, LABELS).coef_, MODEL.coef_, atol=1e-6)


def test_the_display_draws_a_curve_levels_and_a_pair():
    def drawn(model, variable):
        return EffectCurveDisplay.from_estimator(
            model, variable, ax=Figure().subplots()
        ).ax_

    curve = MODEL.effect_curve(0).columns
    assert_allclose(
        drawn(MODEL, "bent").lines[1].get_data(), [curve["value"], curve["estimate"]]
    )
    assert drawn(MODEL, ("left", "right")).images[0].get_array().ndim == 2
    ticks = drawn(Owen(smooth=True).fit(FRAME, y), "site").get_xticklabels()
    assert [each.get_text() for each in ticks] == list("abcd")
    with pytest.raises(ValueError, match="no term in just 'bent', 'noise'"):
        MODEL.effect_curve(("bent", "noise"))


def test_a_thin_tail_that_is_full_of_events_is_resolved():
    rng = np.random.default_rng(0)
    count = (rng.random(30_000) < 0.006) * rng.integers(1, 5, 30_000)
    labels = rng.random(30_000) < np.where(count >= 3, 0.75, 0.01)
    model = Owen(smooth=True).fit(np.c_[count, rng.normal(size=30_000)], labels)
    low, high = model.predict_proba([[1, 0], [4, 0]])[:, 1]
    assert low < 0.1
    assert high > 0.6


def test_no_test_and_no_unseen_level_gets_a_number():
    model = Owen(smooth=True).fit(FRAME, y)
    for ask in (model.anova, lambda: model.wald_test("age")):
        with pytest.raises(ValueError, match="no tests"):
            ask()
    with pytest.raises(ValueError, match="no training row"):
        model.effect_curve("site", grid=["a", "zz"])
