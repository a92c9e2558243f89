import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from tests import samples


@pytest.fixture(scope="module")
def model():
    X, y = samples.with_empty_level()
    frame = pd.DataFrame(X, columns=["<script>alert(1)</script>", "a\nb", "empty"])
    labels = np.where(y, "<fraud>", "ok")
    return samples.fit_quietly(Owen(), frame.assign(ones=1), labels)


def test_the_table_agrees_with_the_estimator(model):
    table = model.summary(0.9).to_pandas()
    assert list(table.index) == ["(intercept)", *model.feature_names_in_]
    assert list(table["status"]) == ["ok", "ok", "ok", "diverging", "aliased"]
    assert_allclose(table["prediction"], np.append(model.intercept_, model.coef_))
    assert_allclose(table["estimate"][1:], model.coef_[0])
    assert_allclose(table[["lower", "upper"]][1:], model.conf_int(0.9))
    assert_allclose(table["odds_ratio_upper"], np.exp(table["upper"]))
    assert list(table["p_value"].isna()) == [False] * 4 + [True]
    assert table.attrs["Intervals"] == "90%, population"


def test_event_mirrors_the_table(model):
    usual, rare = (
        model.summary(event=label).to_pandas() for label in ("ok", "<fraud>")
    )
    assert rare.attrs["Odds of"] == "'<fraud>' against 'ok'"
    assert_allclose(rare[["lower", "upper"]], -usual[["upper", "lower"]])
    assert_allclose(rare["p_value"], usual["p_value"])


def test_names_and_labels_stay_text(model):
    html = model.summary()._repr_html_()
    assert "<script>" not in html
    assert "<fraud>" not in html
    assert "&lt;script&gt;" in html
    lines = str(model.summary()).splitlines()
    assert sum(line.endswith(" ok") for line in lines) == 3
    assert any(line.startswith(r"'a\nb'") for line in lines)


def test_names_come_from_a_pipeline():
    X, y = samples.gaussian(n_columns=2)
    frame = pd.DataFrame(X, columns=["age", "dose"])
    pipeline = make_pipeline(StandardScaler(), Owen()).fit(frame, y)
    names = pipeline[:-1].get_feature_names_out()
    assert pipeline[-1].summary(feature_names=names).terms[1:] == ["age", "dose"]
    with pytest.raises(ValueError, match="2 names"):
        pipeline[-1].summary(feature_names=["age"])


def test_an_indicator_has_its_events_and_rows():
    X, y = samples.with_empty_level()
    X, counts = (
        np.column_stack([X, X[:, 0] > 0, 2 * (X[:, 1] > 0)]),
        np.arange(2000) % 3,
    )
    for kind, weight in (("frequency", counts), ("sampling", counts > 0)):
        table = samples.fit_quietly(Owen(weight_type=kind), X, y, counts).summary()
        marked = table.to_pandas()[["events", "rows"]].dropna()
        assert list(marked.index) == ["x2", "x3"]
        assert_allclose(marked.T, [weight * y, weight] @ X[:, 2:4])
    assert "events" in str(table).splitlines()[len(table.header) + 1]
