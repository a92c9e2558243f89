"""Raw frames: factors, unseen levels and missing values."""

import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from tests.samples import gaussian, patients

FRAME, y = patients(1500)
DUMMIES = pd.get_dummies(FRAME, drop_first=True).iloc[:, [2, 3, 4, 0, 1]]
GAPS = FRAME.assign(
    age=FRAME["age"].mask(FRAME.index % 9 == 0),
    site=FRAME["site"].mask(FRAME.index % 13 == 0),
)


def to_polars(frame):
    return pl.from_arrow(pa.Table.from_pandas(frame))


FORMS = {
    "object": lambda f: f.astype({"site": object}),
    "string": lambda f: f.astype({"site": "string", "age": "Float64", "treated": bool}),
    "unused levels": lambda f: f.astype({"site": pd.CategoricalDtype(list("0abxcd"))}),
    "polars": to_polars,
    "polars categories": lambda f: to_polars(f).cast({"site": pl.Categorical}),
    "polars enum": lambda f: to_polars(f).cast({"site": pl.Enum(list("abcd"))}),
    "arrow": pa.Table.from_pandas,
    "dask": lambda f: dd.from_pandas(f.astype({"site": "category"}), npartitions=3),
    "dask text": lambda f: dd.from_pandas(f, npartitions=3),
}


def test_text_is_coded_against_its_first_level(Classifier):
    model, plain = Classifier().fit(FRAME, y), Classifier().fit(DUMMIES, y)
    assert list(model.term_names_) == [
        "site[T.b]",
        "site[T.c]",
        "site[T.d]",
        "treated",
        "age",
    ]
    assert_allclose(model.predict_proba(FRAME), plain.predict_proba(DUMMIES), 1e-6)
    backwards = FRAME.astype({"site": pd.CategoricalDtype(list("dcba"))})
    assert model.fit(backwards, y).term_names_[0] == "site[T.c]"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("settings", [{"C": "auto"}, {"smooth": True}])
def test_the_library_and_the_types_change_nothing(Classifier, settings, form):
    expected = Classifier(**settings).fit(GAPS, y).decision_function(GAPS[:40])
    model = Classifier(**settings).fit(FORMS[form](GAPS), y)
    for rows in (GAPS[:40], FORMS[form](GAPS[:40])):
        assert_allclose(np.asarray(model.decision_function(rows)), expected, atol=2e-4)


def test_a_tuned_penalty_has_no_favourite_level_or_row(Classifier):
    renamed = GAPS.assign(site=GAPS["site"].replace("a", "z"))[::-1]
    scores = Classifier(C="auto").fit(renamed, y[::-1]).decision_function(renamed)[::-1]
    assert_allclose(
        scores, Classifier(C="auto").fit(GAPS, y).decision_function(GAPS), atol=2e-4
    )


def test_a_tuned_table_is_against_the_first_level():
    model = Owen(C="auto").fit(FRAME, y)
    table = model.summary().to_pandas()
    assert table["status"]["site[T.a]"] == "reference"
    assert_allclose(
        table["estimate"], np.append(model.intercept_, model.coef_), atol=1e-12
    )
    assert model.wald_test("site").df == 3


@pytest.mark.parametrize("settings", [{}, {"C": "auto"}, {"formula": "site * age"}])
def test_an_unseen_level_is_the_mean_of_the_others(settings):
    model = Owen(**settings).fit(FRAME, y)
    rows = pd.DataFrame({"site": [*"abcd", "new"], "treated": 1, "age": 50.0})
    *seen, unseen = model.decision_function(rows)
    assert unseen == pytest.approx(
        FRAME["site"].value_counts(normalize=True).sort_index() @ seen
    )
    low, high = model.predict_proba_interval(rows)[-1]
    assert low < model.predict_proba(rows)[-1, 1] < high


def test_a_level_is_the_same_in_any_spelling():
    codes = FRAME.assign(site=FRAME["site"].map({"a": 10, "b": 2, "c": 3, "d": 4}))
    model = Owen().fit(codes.astype({"site": "category"}), y)
    assert model.term_names_[0] == "site[T.3]"
    for dtype in (float, str):
        assert_allclose(
            model.predict_proba(codes.astype({"site": dtype})),
            model.predict_proba(codes),
        )


def test_a_missing_number_is_its_median_and_a_flag(Classifier):
    ages = GAPS[["age"]]
    by_hand = ages.fillna(ages.median()).assign(flag=ages["age"].isna())
    expected = Classifier(C="auto").fit(by_hand, y).predict_proba(by_hand)
    for rows in (ages, ages.to_numpy()):
        assert_allclose(
            Classifier(C="auto").fit(rows, y).predict_proba(rows), expected, 1e-6
        )


def test_a_gap_that_training_lacked_is_the_median(Classifier):
    X, labels = gaussian(501, 40, 2)
    model = pickle.loads(pickle.dumps(Classifier(C="auto").fit(X + 100, labels)))
    scores = model.decision_function([[np.nan, 100], [np.median(X[:, 0]) + 100, 100]])
    assert scores[0] == pytest.approx(scores[1])


def test_without_tuning_gaps_are_counted_and_refused(Classifier):
    model = Classifier().fit(FRAME, y)
    for call in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match=r"'site' \(116\), 'age' \(167\)"):
            call(GAPS)
    with pytest.raises(ValueError, match="'age'"):
        Classifier(C="auto", offset="age").fit(GAPS, y)


def test_identifiers_are_refused_by_name(Classifier):
    with pytest.raises(ValueError, match=r"'key'.*identifiers"):
        Classifier().fit(FRAME.assign(key=FRAME.index.astype(str)), y)


def test_rows_without_weight_teach_nothing():
    weight = 1.0 * (FRAME["site"] != "a")
    fits = Owen().fit(FRAME, y, weight), Owen().fit(FRAME[weight > 0], y[weight > 0])
    assert_allclose(fits[0].coef_, fits[1].coef_, 1e-6)


@pytest.mark.parametrize("Model", [Owen, Minimax])
def test_a_huge_factor_stays_sparse(Model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "user": rng.integers(20_000, size=40_000).astype(str),
            "x": rng.normal(size=40_000),
        }
    )
    tracemalloc.start()
    model = Model(C=1.0).fit(frame, rng.random(40_000) < 0.02)
    chances = model.predict_proba(frame[:3].assign(user=["new", "newer", "7"]))[:, 1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**27
    assert_allclose(chances, 0.02, atol=0.015)


def test_codes_that_lost_their_zeros_are_still_known():
    codes = FRAME.assign(
        site=FRAME["site"].map({"a": "01", "b": "02", "c": "03", "d": "10"})
    )
    model = Owen().fit(codes, y)
    assert_allclose(
        model.predict_proba(codes.astype({"site": int})), model.predict_proba(codes)
    )
