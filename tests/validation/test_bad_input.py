"""Bad input gets an error that names the cause, and changes nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit import SampleMinimaxRegressor
from sklearn_imbalance_logit.exceptions import SizeLimitError

from ..samples import fit_quietly, gaussian, with_empty_level


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("n_rows", [200, 150_000])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite(Classifier, layout, n_rows, value, message):
    X, y = gaussian(n_rows)
    model = Classifier().fit(X[:200], np.arange(200) < 20)
    for row in (0, np.flatnonzero(y)[-1], -3):
        spoiled = X.copy()
        spoiled[row, 1] = value
        with pytest.raises(ValueError, match=message):
            Classifier().fit(layout(spoiled), y)
    for rows in (spoiled[[-3]], spoiled):
        with pytest.raises(ValueError, match=message):
            model.predict_proba(layout(rows))


@pytest.mark.parametrize(
    ("scale", "message"), [(1e150, "too large"), (1e-150, "too little")]
)
def test_values_that_cannot_be_squared(Classifier, scale, message):
    X, y = gaussian()
    with pytest.raises(ValueError, match=message):
        Classifier().fit(X * [scale, 1, 1], y)


@pytest.mark.parametrize(
    ("y", "weight", "message"),
    [
        ([0, 0, 0, 0], None, "only one class"),
        ([0, 1, 2, 2], None, "Only binary.*OneVsRest"),
        ([0.5, 0.1, 0.3, 0.5], None, "continuous"),
        ([0, 1, np.nan, 1], None, "NaN"),
        (["a", None, "b", "b"], None, "missing values"),
        ([0, 1, 1], None, "inconsistent numbers"),
        ([0, 0, 1, 1], [1, -1, 1, 1], "Negative"),
        ([0, 0, 1, 1], [1, np.nan, 1, 1], "NaN"),
        ([0, 0, 1, 1], [1, 1, 1], "sample_weight has shape"),
        ([0, 0, 1, 1], [0, 0, 0, 0], "weight is zero"),
    ],
)
def test_labels_and_weights(Classifier, y, weight, message):
    with pytest.raises(ValueError, match=message):
        Classifier().fit(np.arange(4.0)[:, None], y, weight)


SHARED = {
    "C": [0, -1, np.nan, "big", None],
    "prevalence": [0, 1, np.nan, "0.1"],
    "tol": [0, np.nan, np.inf],
    "max_iter": [0, 1.5],
    "n_jobs": [0, "all"],
    "verbose": [-1],
    "rare_label": ["fraud", [0, 1]],
}
OWN = {
    Owen: {"regime": ["Limit"], "weight_type": [None], "C": ["theory"]},
    Minimax: {"fit_intercept": ["yes"]},
}


def test_parameters(Classifier):
    for name, values in [*SHARED.items(), *OWN[Classifier].items()]:
        for value in values:
            with pytest.raises(ValueError, match=name):
                Classifier(**{name: value}).fit(*gaussian(200))


def test_columns_must_match(Classifier):
    X, y = gaussian()
    frame = pd.DataFrame(X, columns=list("abc"))
    model = Classifier().fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict_proba(frame[list("bac")][:1])
    with pytest.raises(ValueError, match="now missing"):
        model.predict_proba(frame[list("ab")][:1])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict_proba(X[:1])
    with pytest.raises(ValueError, match="has 2 features"):
        Classifier().fit(X, y).predict_proba(X[:1, :2])
    with pytest.raises(NotFittedError):
        Classifier().predict_proba(X[:1])


@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix])
def test_the_callers_arrays_are_unchanged(Classifier, layout):
    X, y = with_empty_level(30_000)
    weight = np.random.default_rng(0).random(len(y))
    given = layout(X + np.array([1e6, 0, 0])), y.copy(), weight.copy()
    fit_quietly(Classifier(), *given).predict_proba(given[0][:20])
    assert not (given[0] != layout(X + np.array([1e6, 0, 0]))).sum()
    assert (given[1] == y).all()
    assert (given[2] == weight).all()


@pytest.mark.parametrize(
    ("model", "n_columns", "advice"),
    [
        (Owen(), 2**23 + 1, "Hash the features"),
        (Minimax(), 2**31, "Hash the features"),
        (Minimax(C=np.inf), 2501, "Give a finite C"),
        (SampleMinimaxRegressor(), 2**23 + 1, "Hash the features"),
    ],
)
def test_too_many_columns(model, n_columns, advice):
    with pytest.raises(SizeLimitError, match=advice):
        model.fit(sparse.eye_array(4, n_columns, format="csr"), [0, 0, 1, 1])


def test_too_many_values_to_keep():
    X = np.broadcast_to(np.float32(1), (10**6, 2001))
    with pytest.raises(SizeLimitError, match="Down-sample"):
        Minimax().fit(X, np.arange(10**6) < 10)
