"""The meta-classifier against refits made by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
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


class Ledger(pd.DataFrame):
    @property
    def _constructor(self):
        return Ledger


def with_levels(library, shops, levels):
    """Return a frame whose first column is categorical, with these levels declared."""
    size = np.linspace(0, 1, len(shops), dtype=np.float32)[::-1]
    if library in (pl.Enum, pl.Categorical):
        dtype = pl.Enum(levels) if library is pl.Enum else pl.Categorical
        return pl.DataFrame({"shop": pl.Series(shops, dtype=dtype), "size": size})
    frame = pd.DataFrame({"shop": pd.Categorical(shops, levels), "size": size})
    return library(frame)


class ByShop(ClassifierMixin, BaseEstimator):
    """Class frequencies in each shop, which insists on one kind of table."""

    def __init__(self, like):
        self.like = like

    def _shops(self, X):
        like = self.like()
        assert type(X) is type(like)
        for name in ("shop", "size"):
            kinds = [getattr(t[name], "dtype", None) or t[name].type for t in (X, like)]
            assert type(kinds[0]) is type(kinds[1])
        return np.array(pa.table(X)["shop"].to_pylist())

    def fit(self, X, y):
        self.counts_ = pd.crosstab(self._shops(X), y)
        self.classes_ = self.counts_.columns.to_numpy()
        return self

    def predict_proba(self, X):
        counts = self.counts_.loc[self._shops(X)].to_numpy()
        return counts / counts.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    "library", [pd.DataFrame, Ledger, pl.Enum, pl.Categorical, pa.table]
)
@pytest.mark.parametrize("levels", ["yz", "zqyx"])
def test_a_query_with_other_categories_follows_laplaces_rule(library, levels):
    frame = with_levels(library, list("xxyyyy"), list("xy"))
    model = Meta(ByShop(lambda: frame)).fit(frame, [0, 1, 0, 0, 0, 1])
    chances = model.predict_proba(with_levels(library, list("yz"), list(levels)))
    assert_allclose(chances[:, 1], [2 / 6, 1 / 2])


@pytest.mark.parametrize("levels", [["x", "y", "z"], [7, 3, 5]])
@pytest.mark.parametrize("as_category", [False, True])
def test_boosted_trees_still_see_categories(levels, as_category):
    frame = with_levels(pd.DataFrame, levels * 20 + levels[1:2], levels)
    y = np.arange(60) % 3 == 1
    trees = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5)
    query = frame[60:].assign(shop=levels[1])
    query = query.astype({"shop": "category"}) if as_category else query
    model = Meta(trees).fit(frame[:60], y)
    assert_allclose(model.predict_proba(query), by_hand(trees, frame, y))


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("fitted", [np.asarray, Ledger, pl.DataFrame, pa.table])
@pytest.mark.parametrize("scored", [np.asarray, Ledger, pl.DataFrame, pa.table])
def test_any_table_may_follow_any_other(fitted, scored):
    X = gaussian(31, 0)[0]
    frame = pd.DataFrame(X, columns=["u", "v", "w"])
    model = Meta(GaussianNB()).fit(fitted(frame[:30]), LABELS)
    expected = by_hand(GaussianNB(), X, LABELS)
    assert_allclose(model.predict_proba(scored(frame[30:])), expected)
