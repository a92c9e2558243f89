"""Subclasses, copies, and what old files say besides their predictions."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError

from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit._base.state import Snapshot
from tests import samples

from .models import SAVED, Subclass

X, y = samples.gaussian(60, 10)
TABLE = [[0, 1, 3], [0, 2, 0]]


def test_a_subclass_keeps_its_own_attributes():
    model = Subclass().fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.mean_, X.mean(axis=0))
    assert loaded.late_
    assert loaded._notes == model._notes
    assert loaded._table.format == "csc"
    assert_array_equal(loaded._table.toarray(), TABLE)
    assert_array_equal(loaded.predict_proba(X), Minimax().fit(X, y).predict_proba(X))


def test_a_refit_forgets_column_names(Classifier):
    pd = pytest.importorskip("pandas")
    rows, labels = samples.gaussian()
    model = Classifier().fit(pd.DataFrame(rows, columns=list("abc")), labels)
    assert not hasattr(model.fit(rows, labels), "feature_names_in_")


def test_copies_and_snapshots_rebuild_nothing(monkeypatch):
    model = Minimax().fit(X, y)
    expected = model.predict_proba(X)
    monkeypatch.setattr(Minimax, "_restore", None)
    twin, sent = copy.copy(model), pickle.loads(pickle.dumps(Snapshot(model)))
    model.fit(-X, y)
    assert_array_equal(twin.predict_proba(X), expected)
    assert_array_equal(sent.estimator().predict_proba(X), expected)


def test_metadata_requests_are_saved(Classifier):
    with config_context(enable_metadata_routing=True):
        model = Classifier().set_score_request(sample_weight="w")
    routing = pickle.loads(pickle.dumps(model)).get_metadata_routing()
    assert routing.score.requests == {"sample_weight": "w"}


def test_an_unfitted_model_and_a_subclass_of_format_1():
    saved = pickle.loads((SAVED / "format_1_extras.pkl").read_bytes())
    model, subclass = saved["unfitted"], saved["subclass"]
    assert model.get_params().keys() == Minimax().get_params().keys()
    requests = model.get_metadata_routing().fit.requests
    assert requests == {"sample_weight": "w", "groups": None}
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert np.isfinite(model.fit(X, y).decision_function(X)).all()
    assert_array_equal(subclass._table.toarray(), TABLE)
    assert subclass._notes == ({"pair": (1, 2)}, "text")
