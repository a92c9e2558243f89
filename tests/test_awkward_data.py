"""Awkward but ordinary input, for both classifiers at their defaults."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logit
from sklearn.model_selection import GridSearchCV

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit.exceptions import RegimeWarning, SeparationWarning

from . import reference
from .samples import (
    any_regime,
    fit_quietly,
    gaussian,
    one_hot,
    separated,
    with_empty_level,
)


def assert_minimax_is_exact(X, y, weight=None, queries=None):
    rows = np.append(np.flatnonzero(y)[:2], [0, *np.abs(X).argmax(axis=0)[-3:]])
    queries = X[rows] if queries is None else queries
    for calibrate in (True, False):
        model = Minimax(calibrate=calibrate).fit(X, y, weight)
        rule = reference.rule_of(model)
        expected = reference.minimax(X, y, queries, weight=weight, **rule)[0]
        assert_allclose(model.decision_function(queries), expected, rtol=0, atol=1e-4)


UNITS = {
    "tiny": lambda X: X * [1e-8, 1, 1],
    "huge": lambda X: X * [1e12, 1, 1],
    "epoch seconds": lambda X: X * [3600, 1, 1] + [1.7e9, 0, 0],
    "float32 year": lambda X: (X + np.array([2020, 0, 0])).astype(np.float32),
}


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("n_rows", [2000, 120_000])
def test_units(unit, n_rows):
    X, y = gaussian(n_rows)
    X = (X * 8).round() / 8
    given = UNITS[unit](X)
    plain, model = Owen().fit(X, y), Owen().fit(given, y)
    assert_allclose(model.predict_proba(given), plain.predict_proba(X), rtol=1e-7)
    assert_allclose(
        model.predict_proba_interval(given), plain.predict_proba_interval(X), rtol=1e-6
    )
    assert_minimax_is_exact(given, y, queries=given[:2])


def test_twenty_events_in_100000_rows():
    X, y = gaussian(100_000, 20)
    assert_allclose(Owen().fit(X, y).coef_[0], reference.limit_fit(X, y)[0], atol=1e-8)
    assert_minimax_is_exact(X, y, queries=X[y == 1][:2])


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("sentinel", [999_999, -999_999])
def test_one_sentinel(sentinel, label):
    X, y = gaussian()
    X[np.flatnonzero(y == label)[3], 2] = sentinel
    assert_minimax_is_exact(X, y)
    theta = reference.logistic_fit(reference.design(X), y)
    assert_allclose(Owen(regime="finite").fit(X, y).coef_[0], theta[1:], rtol=1e-6)
    if label == 0:
        assert_allclose(Owen().fit(X, y).coef_[0], reference.limit_fit(X, y)[0], 1e-6)
    else:
        # One event drags the events' mean out of the majority's hull.
        model = Owen().fit(X, y)
        assert "outside" in model.diagnostics_["reason"]
        assert_allclose(model.coef_[0], theta[1:], atol=0.06)
        low, high = model.conf_int().T
        assert ((low < theta[1:]) & (theta[1:] < high)).all()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("sentinel", [999, 999_999, 1e12])
def test_a_repeated_sentinel_does_not_tighten_the_prior(sentinel, layout):
    X, y = gaussian()
    wild = np.flatnonzero(y)[:3]
    others = np.delete(X, wild, axis=0), np.delete(y, wild)
    X[wild, 2] = sentinel
    # Those events are fitted perfectly, and so say nothing of the slopes.
    expected = Owen(regime="finite").fit(*others).coef_
    assert_allclose(fit_quietly(Owen(), layout(X), y).coef_, expected, atol=0.02)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_constant_and_duplicate_columns(layout):
    X, y = gaussian()
    more = np.column_stack([X, np.full(len(X), 7.3), X[:, 0], 0 * y, X @ [1, 2, 0]])
    plain, model = Owen().fit(X, y), Owen().fit(layout(more), y)
    assert_allclose(
        model.predict_proba(layout(more)), plain.predict_proba(X), rtol=1e-7
    )
    assert_allclose(model.conf_int()[:3], plain.conf_int(), rtol=1e-6)
    assert np.isnan(model.conf_int()[3:]).all()
    assert list(model.summary().columns["status"]) == 4 * ["ok"] + 4 * ["aliased"]
    assert_minimax_is_exact(more, y)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("empty", [0, 3])
def test_full_one_hot_takes_a_reference_with_events(layout, empty):
    X, y = gaussian()
    levels = np.random.default_rng(1).integers(4, size=len(y))
    full = np.column_stack([X, one_hot(levels)])
    model, plain = Owen().fit(layout(full), y), Owen().fit(full[:, :-1], y)
    assert_allclose(model.predict_proba(full), plain.predict_proba(full[:, :-1]), 1e-7)

    levels[(levels == empty) & (y == 1)] = 1
    full = np.column_stack([X, one_hot(levels)])
    with pytest.warns(SeparationWarning, match=f"for 'x{3 + empty}':"):
        status = Owen().fit(layout(full), y).summary().columns["status"][4:]
    expected = np.where(np.arange(4) == empty, "diverging", "ok")
    expected[(np.bincount(levels) * (expected == "ok")).argmax()] = "aliased"
    assert list(status) == list(expected)
    assert_minimax_is_exact(full, y)


@pytest.mark.parametrize("label", [0, 1], ids=["no events", "only events"])
def test_level_of_one_class(label):
    X, y = gaussian()
    level = np.isin(np.arange(len(y)), np.flatnonzero(y == label)[: [90, 4][label]])
    frame = pd.DataFrame(X, columns=list("abc")).assign(kiosk=level)
    with pytest.warns(SeparationWarning, match="'kiosk'") as caught:
        model = Owen().fit(frame, y)
    assert len(caught) == 1
    row = model.summary().to_pandas().loc["kiosk"]
    assert row.status == "diverging"
    assert np.isnan(row.std_error)
    assert row.p_value < 0.05
    assert list(np.isinf([row.lower, row.upper])) == [label == 0, label == 1]
    assert np.isfinite(model.conf_int()[:3]).all()
    probability = model.predict_proba(frame)[level, 1]
    assert probability.min() > [1e-4, 0.2][label]
    assert probability.max() < [0.05, 0.999][label]
    assert_minimax_is_exact(frame.to_numpy(float), y)


def test_diverging_combination_of_columns():
    X, y = with_empty_level()
    X = np.column_stack([X[:, 0], X[:, 1], X[:, 1] + X[:, 2]])
    with pytest.warns(SeparationWarning, match="for 'x1', 'x2':"):
        model = Owen().fit(X, y)
    assert np.isinf(model.conf_int()).tolist() == [[0, 0], [1, 1], [1, 1]]
    assert np.isnan(model.summary().columns["std_error"]).tolist() == [0, 0, 1, 1]
    assert_minimax_is_exact(X, y)


def test_complete_separation():
    X, y = separated()
    with pytest.warns(SeparationWarning, match="completely separated") as caught:
        model = Owen().fit(X, y)
    assert len(caught) == 1
    assert (model.predict(X) == y).mean() > 0.97
    assert 0 < model.predict_proba(X).min() < model.predict_proba(X).max() < 1
    assert np.isinf(model.conf_int()).any(axis=1).all()
    assert list(model.summary().columns["p_value"][1:] < 1e-6) == [True, False]
    assert_minimax_is_exact(X, y)


def test_one_event():
    X, y = gaussian(n_events=1, n_columns=2)
    X[y == 1] = 0.5, -0.3
    with pytest.warns(RegimeWarning, match="ridge"):
        model = Owen().fit(X, y)
    assert model.predict_proba(X)[:, 1].sum() == pytest.approx(1, rel=0.02)
    # One event places the events' mean to within one standard deviation.
    assert (np.diff(model.conf_int()) > 3.5).all()
    assert_minimax_is_exact(X, y)


@pytest.mark.parametrize("n_columns", [80, 400])
def test_more_columns_than_rows(n_columns):
    X, y = gaussian(100, 20, n_columns, distance=6)
    with pytest.warns(SeparationWarning, match="completely separated"):
        model = Owen(intervals=True).fit(X[:50], y[:50])
    scores = model.decision_function(X[50:])
    assert scores[y[50:] == 1].mean() > scores[y[50:] == 0].mean() + 1
    assert np.isinf(model.conf_int()).all()
    assert_minimax_is_exact(X[:50], y[:50], queries=X[49:52])


@pytest.mark.parametrize(
    ("majority", "rare"),
    [
        ("ok", "fraud"),
        ("a", "b"),
        (False, True),
        (True, False),
        (1, 2),
        (2, 1),
        (1.0, -1.0),
    ],
)
def test_labels(Classifier, majority, rare):
    X, y = gaussian()
    plain, model = (
        Classifier().fit(X, y),
        Classifier().fit(X, np.where(y, rare, majority)),
    )
    order = 1 if rare > majority else -1
    assert list(model.classes_) == sorted([majority, rare])
    assert model.rare_class_ == rare
    assert_allclose(model.predict_proba(X[:9])[:, ::order], plain.predict_proba(X[:9]))
    if Classifier is Owen:
        assert_allclose(order * model.conf_int()[:, ::order], plain.conf_int())
        assert model.summary().header["Odds of"].startswith(repr(max(majority, rare)))
        table = model.summary(event=rare)
        assert table.header["Odds of"] == f"{rare!r} against {majority!r}"
        assert_allclose(table.columns["estimate"][1:], plain.coef_[0])


def test_zero_weight_drops_the_row(Classifier):
    X, y = gaussian()
    weight = np.arange(len(y)) % 4 > 0
    spoiled = np.where(weight[:, None], X, 1e9)
    model, plain = (
        Classifier().fit(spoiled, y, weight),
        Classifier().fit(X[weight], y[weight]),
    )
    assert_allclose(model.predict_proba(X[:9]), plain.predict_proba(X[:9]), rtol=1e-7)


def test_summary_says_how_weights_were_read():
    X, y = gaussian()
    weight = 1 + np.arange(len(y)) % 3
    counted = Owen(weight_type="frequency").fit(X, y, weight)
    shares = Owen().fit(X, y, weight / weight.sum())
    told = Owen(weight_type="sampling").fit(X, y, weight)
    assert counted.summary().header["Weights"].startswith("frequency")
    assert shares.summary().header["Weights"].startswith("sampling")
    assert_allclose(shares.coef_, counted.coef_)
    assert_allclose(shares.conf_int(), told.conf_int())
    assert (np.diff(shares.conf_int()) > 1.3 * np.diff(counted.conf_int())).all()
    assert_minimax_is_exact(X, y, weight)
    assert_minimax_is_exact(X, y, weight / weight.sum())


@pytest.mark.parametrize("labels", [[0, 1], ["ok", "fraud"]])
def test_prevalence_restores_the_population_scale(Classifier, labels):
    X, y = gaussian(30_000, 300)
    kept, named = (y == 1) | (np.arange(len(y)) % 10 == 0), np.array(labels)[y]
    search = GridSearchCV(Classifier(prevalence=0.01), {"C": [1, 10]}, cv=2)
    model = pickle.loads(pickle.dumps(search.fit(X[kept], named[kept])))
    column = list(model.classes_).index(labels[1])
    corrected = model.predict_proba(X[:3000])[:, column]
    assert corrected.mean() == pytest.approx(0.01, rel=0.1)
    raw = Classifier(**search.best_params_).fit(X[kept], y[kept])
    shift = logit(corrected[:5]) - raw.decision_function(X[:5])
    assert_allclose(shift, logit(0.01) - logit(y[kept].mean()), atol=1e-6)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


CONTAINERS = {
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).convert_dtypes(),
    "arrow": lambda X: pd.DataFrame(X).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "big-endian": lambda X: X.astype(">f8"),
    **{kind: lambda X, kind=kind: X.astype(kind) for kind in ["f2", "f4", "i1", "O"]},
    **{
        f"{kind}_{family}": getattr(sparse, f"{kind}_{family}")
        for kind in ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]
        for family in ["array", "matrix"]
    },
}


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("name", CONTAINERS)
@any_regime
def test_containers(Classifier, name):
    X, y = gaussian(600, 40)
    X, wrap = (20 * X).round() * (np.abs(X) > 0.5), CONTAINERS[name]
    expected = Classifier().fit(X, y).predict_proba(X[:9])
    assert_allclose(Classifier().fit(wrap(X), y).predict_proba(wrap(X[:9])), expected)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "string", "Float64"])
@any_regime
def test_labels_and_weights_in_pandas_types(Classifier, dtype):
    X, y = gaussian()
    labels, weight = pd.Series(y).astype(dtype), pd.Series(1 + y).astype("Int64")
    expected = Classifier().fit(X, y, 1 + y).predict_proba(X[:9])
    assert_allclose(Classifier().fit(X, labels, weight).predict_proba(X[:9]), expected)


def test_sparse_data_is_never_made_dense(Classifier):
    rng = np.random.default_rng(0)
    levels = rng.integers(300, size=60_000)
    X = sparse.csr_array((np.ones(60_000), levels, np.arange(60_001)))
    y = rng.random(60_000) < 0.02
    tracemalloc.start()
    fit_quietly(Classifier(), X, y).predict_proba(X[:50])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 60_000 * 300 / 4
