"""Columns that are not quantities are named, and all others are read alike."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from sklearn_imbalance_logit import (
    OwenLimitLogisticRegression,
    SampleMinimaxClassifier,
    SampleMinimaxRegressor,
)
from tests import samples

X, y = samples.gaussian(600, 30, 1)
SITE = np.arange(len(y)) % 7
TEXT = SITE.astype(str).tolist()
DAYS = SITE.astype("datetime64[D]").astype("datetime64[ns]")
CODED = pa.array(SITE).dictionary_encode()


def pandas(site):
    return pd.DataFrame({"x": X[:, 0], "site": site})


def polars(site):
    return pl.DataFrame({"x": X[:, 0], "site": site})


def arrow(site):
    return pa.table({"x": X[:, 0], "site": site})


LEVELS = {
    "integers": pandas(pd.Categorical(SITE)),
    "floats": pandas(pd.Categorical(SITE / 2)),
    "digits": pandas(TEXT),
    "objects": pandas(pd.Series([*SITE[1:], "north"], dtype=object)),
    "intervals": pandas(pd.arrays.IntervalArray.from_arrays(SITE, SITE + 1)),
    "arrow in pandas": pandas(pd.arrays.ArrowExtensionArray(CODED)),
    "polars": polars(pl.Series(TEXT, dtype=pl.Categorical)),
    "polars enum": polars(pl.Series(TEXT, dtype=pl.Enum(TEXT[:7]))),
    "polars text": polars(TEXT),
    "arrow": arrow(CODED),
    "dask": dd.from_pandas(pandas(pd.Categorical(SITE)), npartitions=2),
}
TIMES = {
    "pandas": pandas(DAYS),
    "durations": pandas(DAYS - DAYS[0]),
    "polars": polars(DAYS),
    "arrow": arrow(DAYS),
}
NUMBERS = {
    "small integers": pandas(SITE.astype(np.uint8)),
    "nullable": pandas(pd.array(SITE, dtype="Int32")),
    "arrow in pandas": pandas(pd.array(SITE, dtype="int64[pyarrow]")),
    "objects": pandas(SITE.astype(object)),
    "decimals": pandas(list(map(Decimal, TEXT))),
    "polars": polars(SITE),
    "arrow": arrow(SITE),
}


@pytest.fixture(
    params=[
        OwenLimitLogisticRegression,
        SampleMinimaxClassifier,
        SampleMinimaxRegressor,
    ]
)
def model(request):
    return samples.fit_quietly(request.param(), pandas(1.0 * SITE), y)


def assert_refused(model, frame, message):
    with pytest.raises(ValueError, match=message):
        model.predict(frame)
    with pytest.raises(ValueError, match=message):
        model.fit(frame, y)


@pytest.mark.parametrize("case", LEVELS)
def test_levels_are_never_read_as_numbers(model, case):
    message = r"numeric: 'site' .* OneHotEncoder"
    if isinstance(model, SampleMinimaxRegressor):
        return assert_refused(model, LEVELS[case], message)
    with pytest.raises(ValueError, match=message):
        model.predict(LEVELS[case])
    names = samples.fit_quietly(model, LEVELS[case], y).term_names_
    assert sum(name.startswith("site[T.") for name in names) == 6 + (case == "objects")


@pytest.mark.parametrize("case", TIMES)
def test_times_are_refused(model, case):
    assert_refused(model, TIMES[case], r"numeric: 'site' .* times into numbers")


def scores(model, frame):
    return getattr(model, "decision_function", model.predict)(frame)


@pytest.mark.parametrize("case", NUMBERS)
def test_numbers_of_any_type_are_read_alike(model, case):
    expected, frame = scores(model, pandas(1.0 * SITE)), NUMBERS[case]
    assert_allclose(scores(model, frame), expected, atol=1e-7)
    samples.fit_quietly(model, frame, y)
    assert_allclose(scores(model, frame), expected, atol=1e-7)


def test_a_long_list_of_columns_is_cut_short():
    with pytest.raises(ValueError, match=r"4 \(category\), and 35 more"):
        SampleMinimaxRegressor().fit(
            pd.DataFrame(np.eye(40, dtype=int)).astype("category"), y[:40]
        )


@pytest.mark.parametrize("copies", [1, 500])
def test_the_quick_checks_miss_nothing(model, copies):
    frame = pd.concat([pandas(SITE)] * copies, ignore_index=True)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["site", "x"]])
    frame.loc[3, "x"] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        model.predict(frame)
