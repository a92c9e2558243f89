import os
import uuid

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from tests import samples


def uneven(array):
    """Cut rows into uneven blocks, two of them empty."""
    sizes = (0, 7, len(array) // 2, 0, len(array) - len(array) // 2 - 7)
    return da.from_array(array, chunks=(sizes, *array.shape[1:]))


def assert_same_fit(lazy, local):
    assert lazy.regime_ == local.regime_
    assert_allclose(lazy.coef_, local.coef_, rtol=1e-6, atol=1e-9)
    assert_allclose(lazy.intercept_, local.intercept_, rtol=1e-6)
    assert_allclose(lazy.conf_int(), local.conf_int(), rtol=1e-6, atol=1e-8)


def far_from_zero():
    X, y = samples.gaussian()
    return X * [1, 1e-6, 1e6] + [2000, 0, 1.7e9], y


def full_one_hot():
    X, y = samples.gaussian(n_columns=1)
    return np.column_stack([X, samples.one_hot(np.arange(len(y)) % 3)]), y


CASES = {
    "plain": samples.gaussian,
    "large": lambda: samples.gaussian(60_000, 300, 12),
    "far from zero": far_from_zero,
    "full one-hot": full_one_hot,
    "empty level": samples.with_empty_level,
    "thin": lambda: samples.gaussian(60, 20, 5, distance=2),
    "separated": samples.separated,
}


@pytest.mark.parametrize("case", CASES)
def test_arrays_give_the_fit_in_memory(client, case):
    X, y = CASES[case]()
    # Sorted by label, most blocks hold one class.
    order = np.argsort(y)
    lazy = samples.fit_quietly(Owen(), uneven(X[order]), uneven(y[order]))
    assert_same_fit(lazy, samples.fit_quietly(Owen(), X, y))


@pytest.mark.parametrize(
    "settings", [{"firth": True}, {"C": "auto"}, {"C": 1}, {"offset": 0}], ids=str
)
def test_every_kind_of_fit_runs_on_the_workers(client, settings):
    X, y = samples.with_empty_level(500, 30)
    groups = np.arange(500) % 25
    halves = (da.array(each).rechunk({0: 250}) for each in (X, y))
    lazy = samples.fit_quietly(Owen(n_jobs=2, **settings), *halves, groups=groups)
    assert_same_fit(lazy, samples.fit_quietly(Owen(**settings), X, y, groups=groups))


def test_frames_with_text_labels_weights_and_an_empty_partition(client):
    X, y = samples.gaussian()
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
        label=np.where(y, "fraud", "ok"), weight=np.linspace(0.5, 2, len(y))
    )
    lazy = dd.from_pandas(frame, npartitions=4)
    frame, lazy = (each[each["weight"] > 0.9] for each in (frame, lazy))
    models = [
        Owen().fit(each[["a", "b", "c"]], each["label"], each["weight"])
        for each in (lazy, frame)
    ]
    assert_same_fit(*models)
    assert list(models[0].feature_names_in_) == ["a", "b", "c"]
    predicted = models[0].predict(lazy[["a", "b", "c"]]).compute()
    assert_array_equal(predicted, models[1].predict(frame[["a", "b", "c"]]))
    with pytest.raises(ValueError, match="feature names"):
        models[0].predict_proba(lazy[["b", "a", "c"]])


def test_parquet_columns_stay_aligned_when_dask_joins_their_files(client, tmp_path):
    X, y = samples.gaussian()
    frame = pd.DataFrame(X).add_prefix("x").assign(label=np.where(y, "fraud", "ok"))
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)
    models = [
        Owen().fit(each[["x0", "x1", "x2"]], each["label"])
        for each in (dd.read_parquet(tmp_path), frame)
    ]
    assert_same_fit(*models)


def test_labels_may_be_in_memory_or_cut_otherwise(client):
    X, y = samples.gaussian()
    for labels in (y, da.from_array(y, chunks=333)):
        lazy = Owen().fit(da.from_array(X, chunks=(700, 2)), labels)
        assert_same_fit(lazy, Owen().fit(X, y))


def test_bad_partitions_are_named(client):
    X, y = samples.gaussian()
    with pytest.raises(ValueError, match="inconsistent numbers"):
        Owen().fit(uneven(X), y[1:])
    X[-1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        Owen().fit(uneven(X), y)


@samples.any_regime
def test_scoring_is_lazy_and_equal(client, Classifier):
    X, y = samples.gaussian(600)
    model = Classifier().fit(X, y)
    extra = "predict_proba_interval" if Classifier is Owen else "predict_proba_bounds"
    for name in ("predict", "predict_proba", "predict_log_proba", extra):
        method = getattr(model, name)
        result = method(uneven(X))
        assert isinstance(result, da.Array)
        assert_allclose(result.compute(), method(X), atol=1e-7)


class Counted(Minimax):
    """Leaves a file for each time that a worker loads it."""

    def __setstate__(self, state):
        super().__setstate__(state)
        if os.getpid() != self.origin:
            (self.folder / str(uuid.uuid4())).touch()


def test_the_model_is_not_sent_with_each_block(client, tmp_path):
    X, y = samples.gaussian()
    model = Counted().fit(X, y)
    model.folder, model.origin = tmp_path, os.getpid()
    model.predict_proba(da.from_array(X, chunks=(50, 3))).compute()
    assert 1 <= len(list(tmp_path.iterdir())) <= 2


def test_minimax_runs_on_joblibs_dask_backend(client):
    X, y = samples.gaussian()
    model = Minimax(n_jobs=-1).fit(X, y)
    with joblib.parallel_config(backend="dask"):
        remote = model.predict_proba(X)
    assert_array_equal(remote, model.predict_proba(X))


def _stop_once(block, marker):
    if block.size and not marker.exists():
        marker.touch()
        os._exit(1)
    return block


def test_a_fit_outlives_a_worker(client, tmp_path):
    X, y = samples.gaussian()
    lazy = uneven(X).map_blocks(_stop_once, tmp_path / "stopped", meta=X[:0])
    assert_same_fit(Owen().fit(lazy, y), Owen().fit(X, y))
    assert (tmp_path / "stopped").exists()
