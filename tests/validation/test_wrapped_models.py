"""Plots and ``theory`` find the model inside frozen estimators, pipelines, searches."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator as Frozen
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit import plot, theory
from tests import samples

X, y = samples.gaussian(3000, 30)
X = pd.DataFrame(5 * X + 2, columns=["a", "b", "c"])


def search(estimator):
    return GridSearchCV(estimator, {}, cv=2).fit(X, y)


WRAPPERS = {
    "frozen": Frozen,
    "twice": lambda pipeline: Frozen(Frozen(pipeline)),
    "frozen steps": lambda pipeline: make_pipeline(*map(Frozen, pipeline)),
    "in a search": lambda pipeline: search(make_pipeline(Frozen(pipeline))),
    "a frozen search": lambda pipeline: make_pipeline(Frozen(search(pipeline))),
}


def drawn(display):
    lines = [line.get_xydata().tolist() for line in display.ax_.lines]
    labels = [label.get_text() for label in display.ax_.get_yticklabels()]
    plt.close(display.figure_)
    return lines, labels


USES = {
    "forest": (Owen, lambda m: drawn(plot.CoefficientDisplay.from_estimator(m))),
    "overlap": (Owen, lambda m: drawn(plot.OverlapDisplay.from_estimator(m, X, y))),
    "bounds": (Minimax, lambda m: drawn(plot.RefitBoundsDisplay.from_estimator(m, X))),
    "dimension": (Minimax, lambda m: theory.effective_dimension(m, X, y)),
}


@pytest.mark.filterwarnings("ignore::sklearn_imbalance_logit.exceptions.RegimeWarning")
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("use", USES)
def test_a_wrapper_changes_nothing(use, wrapper):
    plt.switch_backend("agg")
    Model, result = USES[use]
    pipeline = make_pipeline(StandardScaler(), Model()).fit(X, y)
    assert result(WRAPPERS[wrapper](pipeline)) == result(pipeline)
