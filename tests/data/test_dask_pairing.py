"""Columns of one Dask frame stay paired, however its rows were moved."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxMetaClassifier as Meta
from sklearn_imbalance_logit import SampleMinimaxRegressor
from sklearn_imbalance_logit._dask.pairing import Partitions, in_memory
from tests import samples

pytestmark = samples.any_regime

FEATURES = ["a", "b", "c"]


def make_table():
    X, y = samples.gaussian(1200, 120, distance=2)
    rng = np.random.default_rng(1)
    return pd.DataFrame(X, columns=FEATURES).assign(
        y=y,
        weight=rng.uniform(0.5, 2, len(y)),
        key=rng.permutation(len(y)),
        shop=rng.integers(40, size=len(y)),
    )


TABLE = make_table()


def lazily(table=TABLE, npartitions=4):
    return dd.from_pandas(table, npartitions=npartitions)


def merged(frame, **settings):
    labels = lazily(TABLE[["key", "y"]], 3)
    return frame.drop(columns="y").merge(labels, on="key", **settings)


def at_random(frame):
    return frame.map_partitions(lambda piece: piece.sample(frac=1))


STEPS = {
    "merge": merged,
    "broadcast merge": lambda frame: merged(frame, broadcast=True),
    "shuffle": lambda frame: frame.shuffle("shop"),
    "sort with ties": lambda frame: frame.sort_values("shop"),
    "repeated index": lambda frame: frame.set_index("shop"),
    "reset index": lambda frame: frame.shuffle("key").reset_index(drop=True),
    "filter": lambda frame: frame[frame["shop"] > 5].repartition(npartitions=3),
    "merge, joined": lambda frame: merged(frame).repartition(npartitions=2),
    "two merges": lambda f: dd.concat(
        [merged(f[f["shop"] < 20]), merged(f[f["shop"] >= 20])]
    ),
    "half merged": lambda f: dd.concat([merged(f[f["shop"] < 20]), f[f["shop"] >= 20]]),
    "join": lambda f: f.set_index("shop").join(
        lazily(pd.DataFrame({"z": range(40)}), 2)
    ),
    "mapped": lambda frame: merged(frame).map_partitions(lambda piece: piece[::-1]),
}
FORMS = {
    "frames": lambda X, y, weight: (X, y, weight),
    "mapped": lambda X, y, weight: (X.map_partitions(pd.DataFrame.copy), y, weight),
    "array and series": lambda X, y, weight: (X.values, y, weight),
    "arrays": lambda *three: [each.to_dask_array(lengths=True) for each in three],
}


def columns(frame):
    return frame[FEATURES], frame["y"], frame["weight"]


def assert_paired(X, y, weight):
    """Look each row up in the table, by its weight, which no other row has."""
    X, y, weight = in_memory(X, y=y, weight=weight)
    rows = TABLE.set_index("weight").loc[weight]
    assert len(set(weight)) == len(weight) > 900
    assert_array_equal(X, rows[FEATURES])
    assert_array_equal(y, rows["y"])


def assert_fits_as_in_memory(Classifier, arguments):
    lazy, local = Classifier().fit(*arguments), Classifier().fit(*columns(TABLE))
    name = "coef_" if Classifier is Owen else "base_coef_"
    assert_allclose(getattr(lazy, name), getattr(local, name), rtol=1e-5)
    assert lazy.score(*arguments) == pytest.approx(local.score(*columns(TABLE)))


@pytest.fixture(autouse=True)
def _shuffle_on_disk():
    with dask.config.set({"dataframe.shuffle.method": "disk"}):
        yield


@pytest.fixture
def parquet(tmp_path):
    lazily(npartitions=9).to_parquet(tmp_path)
    return dd.read_parquet(tmp_path)


def assert_paired_or_told_to_persist(frame, form):
    """Arrays were planned apart, so their shuffles need not be the same."""
    try:
        assert_paired(*FORMS[form](*columns(frame)))
    except ValueError as error:
        refusal = str(error)
    else:
        return
    assert "array" in form
    assert "persist that frame" in refusal
    assert_paired(*FORMS[form](*columns(frame.persist())))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("step", STEPS)
def test_rows_keep_their_labels(step, form):
    assert_paired_or_told_to_persist(STEPS[step](lazily()), form)


@pytest.mark.parametrize("form", ["frames", "array and series"])
def test_a_merged_frame_with_a_new_index(form):
    """Dask may sort each of its columns at other boundaries."""
    assert_paired_or_told_to_persist(merged(lazily()).set_index("key"), form)


@pytest.mark.parametrize("step", STEPS)
def test_parquet_rows_keep_their_labels(parquet, step):
    assert_paired(*columns(STEPS[step](parquet)))


def test_arrays_from_parquet_are_cut_anew(parquet):
    X, y, weight = columns(parquet[parquet["shop"] > 2])
    assert_paired(X.values, y, weight.values)


def test_parquet_columns_that_are_not_needed_are_not_read(parquet, monkeypatch):
    read, engine = set(), dd.io.parquet.arrow.ArrowDatasetEngine
    original = engine._read_table.__func__

    def record(cls, path, fs, row_groups, columns, *rest, **settings):
        read.update(columns)
        return original(cls, path, fs, row_groups, columns, *rest, **settings)

    monkeypatch.setattr(engine, "_read_table", classmethod(record))
    frame = parquet[parquet["key"] > 5]
    Owen().fit(frame[["a"]], frame["y"])
    assert read & set(TABLE) == {"a", "y", "key"}


@pytest.mark.parametrize("form", ["frames", "mapped"])
@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_local_schedulers(Classifier, scheduler, form):
    with dask.config.set(scheduler=scheduler):
        assert_fits_as_in_memory(Classifier, FORMS[form](*columns(merged(lazily()))))


def test_the_process_scheduler():
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(2, spawn) as pool,
        dask.config.set(scheduler="processes", pool=pool),
    ):
        assert_fits_as_in_memory(Owen, columns(merged(lazily())))


def test_an_order_that_changes_on_every_pass(Classifier):
    frame = at_random(lazily())
    assert_fits_as_in_memory(Classifier, columns(frame))
    array = frame[[*FEATURES, "y", "weight"]].values
    assert_paired(array[:, :3], array[:, 3], array[:, 4])


def test_collections_that_are_cut_differently(Classifier):
    X, y, weight = columns(TABLE)
    y = lazily(y, 2).repartition(divisions=[0, 100, len(y) - 1])
    weight = da.from_array(weight.to_numpy(), chunks=((1000, 200),))
    assert_fits_as_in_memory(Classifier, (lazily(X, 2), y, weight))
    assert_fits_as_in_memory(Classifier, (X, y, weight))


def test_shuffled_collections_that_are_cut_differently():
    X, y, weight = columns(merged(lazily()))
    assert_paired(X, y.repartition(npartitions=2), weight)
    X, y, weight = columns(merged(lazily()).persist())
    assert_paired(X.values, y.to_dask_array(lengths=True).rechunk(500), weight)


def test_a_unique_sorted_index_settles_the_order():
    X, _, weight = columns(lazily().set_index("key"))
    assert_paired(X, TABLE.sort_values("key")["y"], weight)


def test_any_number_of_columns():
    frame = merged(lazily())
    parts = Partitions(frame[["key"]], shop=frame["shop"], y=frame["y"], a=2, b=None)
    pieces = dask.compute(parts.features, *parts.columns.values())
    for X, shop, y, a, b in zip(*pieces, strict=True):
        rows = TABLE.set_index("key").loc[X["key"]]
        assert_array_equal([shop, y], rows[["shop", "y"]].T)
        assert (a, b) == (2, None)


IN_PLACE = {
    "standardised": lambda X: (X - X.mean()) / X.std(),
    "split": lambda X: X.repartition(npartitions=9),
    "joined": lambda X: X.repartition(npartitions=1),
    "joined and split": lambda X: X.repartition(npartitions=1).repartition(
        npartitions=5
    ),
    "rechunked": lambda X: X.to_dask_array(lengths=True).rechunk((77, 1)),
    "scaled and split": lambda X: (X / X.std()).repartition(npartitions=9),
}


@pytest.mark.parametrize("step", IN_PLACE)
def test_steps_that_keep_the_order_are_no_shuffle(step):
    X = IN_PLACE[step](lazily()[FEATURES])
    lazy, local = Owen().fit(X, TABLE["y"]), Owen().fit(X.compute(), TABLE["y"])
    assert_allclose(lazy.predict_proba(X).compute(), local.predict_proba(X.compute()))


@pytest.mark.parametrize("step", [name for name in STEPS if name != "filter"])
def test_the_scores_of_a_shuffled_frame_are_refused(step):
    model = Owen().fit(*columns(TABLE))
    with pytest.raises(ValueError, match="persist the frame"):
        model.predict_proba(STEPS[step](lazily())[FEATURES])


def test_scores_follow_the_files_that_dask_joins(parquet):
    X = parquet[["a"]].sample(frac=1.0, random_state=0)
    model = Owen().fit(TABLE[["a"]], TABLE["y"])
    assert_allclose(model.predict_proba(X).compute(), model.predict_proba(X.compute()))


def reversed_rows(frame):
    return frame.map_partitions(lambda piece: piece[::-1])


UNPAIRED = {
    "labels in memory": lambda f: (merged(f)[FEATURES], TABLE["y"]),
    "features in memory": lambda f: (TABLE[FEATURES], merged(f)["y"]),
    "labels from before a merge": lambda f: (merged(f)[FEATURES], f["y"]),
    "two shuffles": lambda f: (f.shuffle("key")[FEATURES], f.shuffle("shop")["y"]),
    "many stages": lambda f: (
        f.shuffle("key", shuffle_method="tasks", max_branch=2)[FEATURES],
        TABLE["y"],
    ),
    "ties": lambda f: (f.set_index("shop")[FEATURES], TABLE.sort_values("shop")["y"]),
    "one persisted": lambda f: (merged(f)[FEATURES].persist(), merged(f)["y"]),
    "one reordered": lambda f: (reversed_rows(f[FEATURES]), f["y"]),
    "a random array": lambda f: ((g := at_random(f))[FEATURES].values, g["y"]),
}


@pytest.mark.parametrize("case", UNPAIRED)
def test_rows_that_cannot_be_paired_are_refused(Classifier, case):
    with pytest.raises(ValueError, match="cannot be paired with those of y"):
        Classifier().fit(*UNPAIRED[case](lazily()))


def test_estimators_that_gather_their_rows():
    frame = merged(lazily())
    lazy, local = (
        SampleMinimaxRegressor().fit(*columns(each)) for each in (frame, TABLE)
    )
    assert_allclose(lazy.base_coef_, local.base_coef_)
    assert lazy.score(*columns(frame)) == pytest.approx(local.score(*columns(TABLE)))
    lazy, local = (Meta(GaussianNB()).fit(*columns(each)) for each in (frame, TABLE))
    assert_allclose(lazy.estimator_.theta_, local.estimator_.theta_)


def test_score_takes_a_piece_of_no_weight_and_refuses_all():
    X, y, weight = columns(TABLE)
    model, weight = Owen().fit(X, y), weight * (weight.index >= 300)
    expected = np.average(model.predict(X) == y, weights=weight)
    assert model.score(lazily(X), lazily(y), weight) == pytest.approx(expected)
    with pytest.raises(ValueError, match="weight is zero"):
        model.score(lazily(X), y, 0 * weight)


# Last, since the cluster stays up until the module ends.
@pytest.mark.parametrize("method", ["p2p", "tasks", "disk"])
def test_a_cluster(client, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        assert_fits_as_in_memory(Owen, columns(merged(lazily())))
        assert_paired(*columns(lazily().set_index("shop")))
        assert_paired_or_told_to_persist(merged(lazily()), "array and series")
        with pytest.raises(ValueError, match="cannot be paired"):
            Owen().fit(merged(lazily())[FEATURES], TABLE["y"])
