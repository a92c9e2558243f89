import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_imbalance_logit.onnx  # noqa: F401
from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from tests import samples


def run(model, X, **options):
    exported = to_onnx(model, X[:1], options={Owen: options})
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    return session.run(None, {"X": X})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [(0, 1), (2, 1), ("ok", "fraud"), (False, True)])
@samples.any_regime
def test_a_pipeline_exports(dtype, classes):
    X, y = samples.gaussian(distance=2)
    model = make_pipeline(StandardScaler(), Owen(prevalence=0.2))
    model.fit(X, np.array(classes)[y])
    labels, probabilities = run(model, X.astype(dtype), zipmap=False)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), rtol=1e-5)


def test_tiny_probabilities_keep_their_digits_under_the_default_output():
    X, y = samples.gaussian()
    model, rows = Owen().fit(X, y), 20 * X[:50].astype(np.float32)
    probabilities = [each[1] for each in run(model, rows)[1]]
    assert_allclose(probabilities, model.predict_proba(rows)[:, 1], 1e-6, 1e-37)


def test_raw_scores():
    X, y = samples.gaussian()
    model = Owen().fit(X, y)
    scores = run(model, X, zipmap=False, raw_scores=True)[1]
    assert_allclose(scores[:, 1], model.decision_function(X))


def test_an_offset_is_exported():
    X, y = samples.gaussian()
    model = Owen(offset=0, regime="finite").fit(X, y)
    scores = run(model, X, zipmap=False, raw_scores=True)[1][:, 1]
    assert_allclose(scores, X[:, 0] + X[:, 1:] @ model.coef_[0, 1:] + model.intercept_)


@pytest.mark.parametrize("settings", [{"C": "auto"}, {"smooth": True}])
def test_factors_gaps_and_smooth_terms(settings):
    frame, y = samples.patients(6000)
    y = np.where((frame["site"] == "b") & (frame["age"] < 35), frame["treated"], y)
    frame = frame.assign(
        age=frame["age"].mask(frame.index % 9 == 0), site=frame["site"].astype(object)
    )
    model, rows = (
        Owen(**settings).fit(frame, y),
        frame[:300].replace("c", "unseen").astype({"site": object}),
    )
    session = onnxruntime.InferenceSession(
        to_onnx(model, rows[:1], options={"zipmap": False}).SerializeToString()
    )
    feed = {name: rows[[name]].to_numpy() for name in rows}
    assert_allclose(session.run(None, feed)[1], model.predict_proba(rows), 1e-5)


def test_a_formulas_terms_are_refused_by_name():
    frame, y = samples.patients(500)
    model = Owen(formula="treated + log(age)").fit(frame, y)
    with pytest.raises(ValueError, match=r"'log\(age\)'"):
        to_onnx(model, frame[:1].astype({"site": object}))
