"""The estimators inside scikit-learn's checks and meta-estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks, estimator_html_repr

import sklearn_imbalance_logit as package

from .samples import any_regime, gaussian

TABULAR = [
    package.OwenLimitLogisticRegression(),
    package.OwenLimitLogisticRegression(C="auto"),
    package.OwenLimitLogisticRegression(firth=True),
    package.SampleMinimaxClassifier(),
    package.SampleMinimaxClassifier(C="auto"),
    package.OwenLimitLogisticRegression(smooth=True),
    package.SampleMinimaxClassifier(smooth=True),
    package.SampleMinimaxRegressor(),
    package.SampleMinimaxGaussian(),
    package.SampleMinimaxMetaClassifier(
        DecisionTreeClassifier(max_depth=3, random_state=0)
    ),
]


@any_regime
@estimator_checks.parametrize_with_checks(TABULAR)
def test_estimator_checks(estimator, check):
    check(estimator)


@any_regime
@pytest.mark.parametrize("estimator", TABULAR, ids=repr)
def test_column_names(estimator):
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_valid_tag_types",
        "check_mixin_order",
    ],
)
def test_checks_that_apply_to_one_column(check):
    estimator = package.SampleMinimaxCategorical()
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


@pytest.fixture(params=[False, True], ids=["plain", "routed"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.fixture
def model(Classifier, routing):
    model = Classifier()
    return model.set_fit_request(sample_weight=True) if routing else model


def test_pipeline_with_column_transformer(model, routing):
    X, y = gaussian()
    frame = pd.DataFrame(X, columns=list("abc")).assign(shop=list("wxyz") * 500)
    scaler = StandardScaler()
    if routing:
        scaler.set_fit_request(sample_weight=False)
    columns = make_column_transformer(
        (scaler, list("abc")), (OneHotEncoder(), ["shop"])
    )
    weight = 1 + np.arange(len(y)) % 3
    pipeline = Pipeline([("columns", columns), ("model", model)])
    key = "sample_weight" if routing else "model__sample_weight"
    pipeline.fit(frame, y, **{key: weight})
    rows = pipeline[:-1].transform(frame)
    direct = clone(model).fit(rows, y, weight)
    assert_allclose(pipeline.predict_proba(frame[:50]), direct.predict_proba(rows[:50]))


def test_grid_search_in_processes(model, routing):
    X, y = gaussian()
    scorer = make_scorer(
        log_loss, greater_is_better=False, response_method="predict_proba"
    )
    weights = {}
    if routing:
        scorer.set_score_request(sample_weight=True)
        weights = {"sample_weight": 1 + np.arange(len(y)) % 3}
    scores = [
        GridSearchCV(model, {"C": [1e-4, 1]}, scoring=scorer, cv=3, n_jobs=n_jobs)
        .fit(X, y, **weights)
        .cv_results_["mean_test_score"]
        for n_jobs in (1, 2)
    ]
    assert scores[0][1] > scores[0][0]
    assert_allclose(scores[0], scores[1], rtol=1e-12)


def test_calibration(model):
    X, y = gaussian()
    calibrated = CalibratedClassifierCV(model, cv=3).fit(X, y)
    assert calibrated.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


def test_tuned_threshold(model):
    X, y = gaussian()
    tuned = TunedThresholdClassifierCV(model, cv=3).fit(X, y)
    assert tuned.best_threshold_ < 0.1
    assert recall_score(y, tuned.predict(X)) > 0.4


@any_regime
def test_one_against_rest(model):
    X, y = gaussian(n_events=200)
    y[:100] = 2
    ours = OneVsRestClassifier(model).fit(X, y).predict_proba(X[:50])
    theirs = OneVsRestClassifier(LogisticRegression()).fit(X, y).predict_proba(X[:50])
    assert_allclose(ours.sum(axis=1), 1)
    assert_allclose(ours, theirs, atol=0.06)


@pytest.mark.parametrize("estimator", TABULAR, ids=repr)
def test_notebook_display(estimator):
    fitted = clone(estimator).fit(*gaussian())
    assert type(estimator).__name__ in estimator_html_repr(fitted)
