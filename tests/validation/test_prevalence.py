"""Which class ``prevalence`` describes."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import samples

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn_imbalance_logit.exceptions.RegimeWarning"
)


def assert_describes(label, Classifier, X, y, weight=None):
    found, named = (
        Classifier(prevalence=0.01, rare_label=each).fit(X, y, weight)
        for each in (None, label)
    )
    rows = np.asarray(X[:50])
    chances = found.predict_proba(rows)
    assert_allclose(chances, named.predict_proba(rows))
    assert chances[:, found.classes_ == label].mean() < 0.05


@pytest.mark.parametrize("n_events", [100, 149, 150, 151, 200])
@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (False, True), (0.0, 1.0)])
def test_in_an_even_sample_the_event_is_one(Classifier, labels, n_events):
    X, y = samples.gaussian(300, n_events)
    assert_describes(labels[1], Classifier, X, np.array(labels)[y])


@pytest.mark.parametrize("n_events", [100, 150, 200])
@pytest.mark.parametrize("labels", [("ok", "fraud"), (1, 2), ("0", "1"), (0, -1)])
def test_other_labels_need_rare_label(Classifier, labels, n_events):
    X, y = samples.gaussian(300, n_events)
    y = np.array(labels)[y]
    with pytest.raises(ValueError, match="rare_label"):
        Classifier(prevalence=0.01).fit(X, y)
    assert Classifier().fit(X, y).score(X, y) > 0.6


@pytest.mark.parametrize("labels", [("ok", "fraud"), (1, 0)])
def test_a_class_under_a_third_is_rare(Classifier, labels):
    X, y = samples.gaussian(300, 99)
    assert_describes(labels[1], Classifier, X, np.array(labels)[y])


def test_shares_are_of_the_weight(Classifier):
    X, y = samples.gaussian(300, 30)
    assert_describes(1, Classifier, da.from_array(X), y, np.where(y, 1.1, 0.1))
    with pytest.raises(ValueError, match="rare_label"):
        Classifier(prevalence=0.01).fit(X, y + 1, np.where(y, 0.45, 0.1))
