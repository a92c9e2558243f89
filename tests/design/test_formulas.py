"""Formulas give formulaic's columns, and never run as code."""

import pickle

import dask.dataframe as dd
import formulaic
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from tests.samples import patients

FRAME, y = patients()
FRAME["blood type"] = np.array(list("ABO"))[FRAME.index % 3]


@pytest.mark.parametrize(
    "formula",
    [
        "site * treated + age + I(age ** 2)",
        "site * `blood type`",
        "site / age",
        "site:age",
        "C(site, Treatment('c')) + np.log(age)",
        "C(site, contr.treatment(base='b')) + C(treated)",
        "C(site, levels=['d', 'c', 'b', 'a'])",
        "poly(age, 2) * treated",
        "bs(age, df=5) + scale(treated)",
        "~ center(age) + I(age > 60) + I(site == 'b') + {exp(age / 50)}",
        "(site + treated + age) ** 2",
        ". - treated",
    ],
)
def test_the_columns_are_formulaics(formula):
    theirs = formulaic.model_matrix(formula, FRAME).drop(columns="Intercept")
    model = pickle.loads(
        pickle.dumps(Owen(formula=formula, intervals=False).fit(FRAME, y))
    )
    assert list(model.term_names_) == list(theirs)
    assert_allclose(model._term_matrix(FRAME[:7]), theirs[:7].astype(float), atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("agee + site", "'agee'.*no such column"),
        ("log(agee)", "'agee'"),
        (". - Site", "'Site'"),
        ("I(age ^ 2)", r"\*\* for a power"),
        ("bs(age, knots=c(40, 60))", r"such as 4 or \[20, 50\]"),
        ("C(site, levels=['B', 'a'])", "reference that no row has"),
        ("y ~ age", "right-hand side alone"),
        ("age | site", "right-hand side alone"),
        ("age - 1", "intercept"),
        ("age +", "cannot be read"),
        ("1", "must use a column"),
        ("log(treated)", "infinite or undefined on 1,"),
        ("log(site)", "arithmetic on a factor"),
        ("C(site, Treatment('z'))", "reference that no row has"),
        ("C(site, Sum)", "only Treatment"),
        ("offset(age)", "the parameter offset"),
        ("bs(age, df=1000000000)", "from 1 to 200"),
        ("(age + site + treated) ** 60", "over 20,000 terms"),
        (5, "must be None, or text"),
    ],
)
def test_a_bad_formula_says_what_to_do(Classifier, formula, message):
    with pytest.raises(ValueError, match=message):
        Classifier(formula=formula).fit(FRAME, y)


@pytest.mark.parametrize(
    "text",
    [
        "I(open({!r}, 'w') and age)",
        "I(age.to_csv({!r}))",
        "np.save({!r}, age)",
        "bs(age, knots=open({!r}, 'w'))",
        "C(site, Treatment(open({!r}, 'w')))",
        "I([open({!r}, 'w') for _ in age])",
    ],
)
def test_no_formula_runs_as_code_even_from_a_saved_model(text, tmp_path):
    text = text.format(str(tmp_path / "made.npy"))
    with pytest.raises(ValueError, match="formula"):
        Owen(formula=text).fit(FRAME, y)
    state = Owen(formula="log(age)").fit(FRAME, y).__getstate__()
    state["_fitted"]["design"]["features"][0][1]["text"] = text
    with pytest.raises(ValueError, match="formula"):
        Owen().__setstate__(state)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "formulaic", None)
    with pytest.raises(ModuleNotFoundError, match="'formula' extra"):
        Owen(formula="age").fit(FRAME, y)


def test_other_columns_are_passed_over(Classifier):
    frame = FRAME.assign(
        note=np.nan, day=np.datetime64("2020-01-01"), key=FRAME.index.astype(str)
    )
    model = Classifier(formula="site + bs(age, df=4)").fit(frame, y)
    assert_allclose(
        model.predict_proba(FRAME[["age", "site"]]), model.predict_proba(frame)
    )
    assert np.isfinite(model.decision_function(FRAME[:2].assign(age=[5, 99]))).all()
    with pytest.raises(ValueError, match="lacks 'site'"):
        model.predict(FRAME[["age"]])


def test_an_offset_and_groups_join_a_formula_in_memory_and_in_dask():
    frame = FRAME.assign(exposure=np.sin(FRAME.index), clinic=FRAME.index % 25, y=y)
    matrix = formulaic.model_matrix("site + bs(age, df=4) + exposure", frame).iloc[
        :, 1:
    ]
    plain = Owen(offset="exposure").fit(matrix, y, groups=frame["clinic"])
    for rows in (frame, dd.from_pandas(frame, npartitions=3)):
        model = Owen(formula="site + bs(age, df=4)", offset="exposure")
        model.fit(rows, rows["y"], groups=rows["clinic"])
        assert_allclose(model.conf_int(), plain.conf_int(), 1e-5)
        assert list(model.anova().terms) == ["site", "bs(age, df=4)"]


def test_a_search_chooses_among_formulas_in_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(), Owen(intervals=False))
    grid = {"owenlimitlogisticregression__formula": ["treated", "site + poly(age, 2)"]}
    assert (
        GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(FRAME, y).best_index_
        == 1
    )
