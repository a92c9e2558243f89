"""Inputs and wrappers from Dask, polars, imbalanced-learn and joblib."""

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import (
    SampleMinimaxClassifier,
    SampleMinimaxMetaClassifier,
    plot,
)
from sklearn_imbalance_logit._dask.pieces import is_lazy
from tests.samples import gaussian

X, y = gaussian(2000, 150, 2)
FRAME = pd.DataFrame(X, columns=["a", "b"]).assign(y=y, key=range(2000))


def test_groups_of_partitions_that_differ_in_type():
    frame = FRAME.assign(site=np.arange(2000) % 20)
    parts = [frame[:900], frame[900:].astype({"site": float})]
    lazy = dd.from_map(lambda part: part, parts, enforce_metadata=False)
    fits = [Owen().fit(f[["a", "b"]], f["y"], groups=f["site"]) for f in (lazy, frame)]
    assert_allclose(fits[0].conf_int(), fits[1].conf_int(), 1e-6)


def test_a_merged_frame_is_scored_once_it_is_persisted():
    left, right = (
        dd.from_pandas(FRAME[c], 4) for c in (["a", "b", "key"], ["y", "key"])
    )
    merged, model = left.merge(right, on="key"), Owen().fit(FRAME[["a", "b"]], y)
    with pytest.raises(ValueError, match="persist"):
        model.predict_proba(merged[["a", "b"]])
    rows = merged.persist()[["a", "b"]]
    assert_allclose(
        model.predict_proba(rows).compute(), model.predict_proba(rows.compute())
    )


def test_only_dasks_own_collections_are_lazy():
    class Labelled(np.ndarray):
        """Like an xarray object, it has the protocol and no graph."""

        def __dask_graph__(self):
            return None

    assert not is_lazy(X.view(Labelled))


@pytest.mark.parametrize(
    ("display", "model"),
    [
        (plot.OverlapDisplay, Owen()),
        (plot.RefitBoundsDisplay, SampleMinimaxClassifier()),
    ],
)
def test_displays_pass_over_a_sampler(display, model):
    sampler = RandomUnderSampler(sampling_strategy=0.1, random_state=0)
    pipeline = make_sampling_pipeline(StandardScaler(), sampler, model).fit(X, y)
    ax = Figure().subplots()
    rows = (X, y) if display is plot.OverlapDisplay else (X[:300],)
    display.from_estimator(pipeline, *rows, ax=ax)
    assert ax.has_data()


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_the_meta_classifier_takes_a_series_and_dictionaries(backend):
    words, labels = (
        ["free prize", "see you", "at lunch", "prize lunch"] * 5,
        np.arange(20) % 4 == 0,
    )
    inputs = [
        (pl.Series(words), CountVectorizer()),
        ([dict.fromkeys(each.split(), 1) for each in words], DictVectorizer()),
    ]
    found = []
    for rows, encoder in inputs:
        model = SampleMinimaxMetaClassifier(
            make_pipeline(encoder, LogisticRegression()), n_jobs=2
        )
        with joblib.parallel_config(backend=backend):
            found.append(model.fit(rows, labels).predict_proba(rows[:4]))
    assert_allclose(*found, 1e-6)
