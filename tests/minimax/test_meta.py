"""The meta-classifier against refits made by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from sklearn_imbalance_logit import SampleMinimaxClassifier
from sklearn_imbalance_logit import SampleMinimaxMetaClassifier as Meta

from ..peers import logistic_regression
from ..samples import gaussian

LABELS = np.array(list("abc") * 10)


def by_hand(estimator, rows, y, **parameters):
    """Return SMP's probabilities for the last of ``rows``."""
    own = [
        clone(estimator)
        .fit(rows, np.append(y, label), **parameters)
        .predict_proba(rows)[-1, k]
        for k, label in enumerate(np.unique(y))
    ]
    return np.array([own]) / sum(own)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_three_classes_with_weights(layout):
    X, weight = layout(gaussian(31, 0)[0]), np.append(np.arange(30) % 4 + 0.5, 1)
    pipeline = make_pipeline(StandardScaler(with_mean=False), LogisticRegression())
    expected = by_hand(pipeline, X, LABELS, logisticregression__sample_weight=weight)
    model = Meta(pipeline).fit(X[:30], LABELS, weight[:30])
    assert_allclose(model.predict_proba(X[30:]), expected)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_with_text_columns(library):
    frame = library.DataFrame({"size": np.arange(31), "shop": list("xy") * 15 + ["z"]})
    columns = make_column_transformer(
        (OneHotEncoder(), ["shop"]), (StandardScaler(), ["size"])
    )
    pipeline = make_pipeline(columns, LogisticRegression())
    model = Meta(pipeline).fit(frame[:30], LABELS)
    assert_allclose(model.predict_proba(frame[30:]), by_hand(pipeline, frame, LABELS))


def test_documents():
    texts = ["win cash", "lunch today", "cash now", "see you", "win a very long prize"]
    pipeline, y = make_pipeline(CountVectorizer(), MultinomialNB()), [1, 0, 1, 0]
    model = Meta(pipeline).fit(texts[:4], y)
    assert_allclose(model.predict_proba(texts[4:]), by_hand(pipeline, texts, y))


def test_agrees_with_the_fast_classifier_without_a_penalty():
    X, y = gaussian(120, 30)
    meta = Meta(
        logistic_regression(C=1e12, solver="newton-cholesky", tol=1e-10), n_jobs=2
    )
    meta, fast = meta.fit(X, y), SampleMinimaxClassifier(C=np.inf, tol=1e-7).fit(X, y)
    assert_allclose(meta.predict_proba(X[:4]), fast.predict_proba(X[:4]), atol=1e-6)
    assert meta.excess_risk_bound(X[:4]) == pytest.approx(
        fast.excess_risk_bound(X[:4]), abs=1e-6
    )


def test_estimator_must_give_probabilities():
    with pytest.raises(ValueError, match="predict_proba"):
        Meta(LinearSVC()).fit(*gaussian(60, 20))
