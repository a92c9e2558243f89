import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit.plot import (
    CoefficientDisplay,
    OverlapDisplay,
    RefitBoundsDisplay,
)

from . import samples

NAMES = [r"$\broken{ in $", "dose", "empty", "ones"]
X, y = samples.with_empty_level()
FRAME = pd.DataFrame(np.column_stack([X, np.ones(len(y))]), columns=NAMES)
LABELS = np.where(y, "fraud", "ok")


@pytest.fixture(autouse=True)
def _headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def fitted(model):
    return samples.fit_quietly(make_pipeline(StandardScaler(), model), FRAME, LABELS)


def line(display, label):
    display.figure_.canvas.draw()
    return next(each for each in display.ax_.lines if each.get_label() == label)


@pytest.mark.parametrize("odds_ratio", [False, True])
def test_the_forest_plot_draws_each_kind_of_term(odds_ratio):
    pipeline, ax = fitted(Owen()), plt.subplots()[1]
    display = CoefficientDisplay.from_estimator(pipeline, odds_ratio=odds_ratio, ax=ax)
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    slopes = pipeline[-1].coef_[0, :2]
    drawn = line(display, "estimate").get_xdata()
    assert_allclose(drawn, np.exp(slopes) if odds_ratio else slopes)
    assert list(line(display, "no finite estimate").get_ydata()) == [2]
    assert list(line(display, "aliased, held at zero").get_ydata()) == [3]
    assert [each.get_marker() for each in ax.lines].count(">") == 1
    assert [each.get_text() for each in ax.get_yticklabels()][1:] == NAMES[1:]


def test_the_tilt_has_the_events_mean():
    display = OverlapDisplay.from_estimator(
        Owen().fit(X[:, :2], y), X[:, :2], y, feature=1
    )
    assert display.tilt @ X[y == 0, 1] == pytest.approx(X[y == 1, 1].mean())
    shares = [patch.get_data().values.sum() for patch in display.ax_.patches]
    assert_allclose(shares, [1, 1, 1])


def test_the_overlap_follows_a_rare_class_that_sorts_first():
    display = OverlapDisplay.from_estimator(fitted(Owen()), FRAME, LABELS)
    assert display.ax_.get_xlabel() == "Log-odds of 'fraud'"
    assert display.values[y == 1].mean() > display.values[y == 0].mean()


@pytest.mark.parametrize("feature", [None, NAMES[0]])
def test_the_refits_bracket_both_rules(feature):
    pipeline = fitted(Minimax())
    display = RefitBoundsDisplay.from_estimator(pipeline, FRAME[:50], feature=feature)
    expected = pipeline.predict_proba(FRAME[:50])[:, 0]
    assert_allclose(np.sort(line(display, "SMP").get_ydata()), np.sort(expected))
    for inner in (display.probability, display.plug_in):
        assert ((display.bounds[:, 0] < inner) & (inner < display.bounds[:, 1])).all()


def test_the_wrong_estimator_is_named():
    with pytest.raises(TypeError, match="Got SampleMinimaxClassifier"):
        CoefficientDisplay.from_estimator(fitted(Minimax()))


def test_the_forest_plot_draws_effects():
    model = samples.fit_quietly(Owen(), FRAME, y)
    effects = model.marginal_effects(FRAME)
    display = CoefficientDisplay(effects).plot()
    assert_allclose(
        line(display, "estimate").get_xdata(), effects.columns["estimate"][:2]
    )
    assert display.ax_.get_xlabel().startswith("Average marginal effect for 1 (95%")
    ratio = model.compare(FRAME.assign(dose=1), FRAME.assign(dose=0), "ratio")
    display = CoefficientDisplay(ratio).plot()
    assert_allclose(line(display, "estimate").get_xdata(), ratio.columns["estimate"])
    assert display.ax_.get_xscale() == "log"
    with pytest.raises(ValueError, match="table of effects"):
        CoefficientDisplay(effects, odds_ratio=True).plot()
