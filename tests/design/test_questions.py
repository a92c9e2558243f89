"""Effects, tests, parts and tables that speak of variables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit.plot import CoefficientDisplay
from tests.samples import fit_quietly, gaussian, patients

FRAME, y = patients()
MODEL = Owen(formula="site * treated + age + I(age ** 2)", regime="finite").fit(
    FRAME, y
)


def test_an_effect_is_the_comparison_of_raw_rows():
    table = MODEL.marginal_effects(FRAME).to_pandas()
    assert list(table.index) == [
        "site[T.b]",
        "site[T.c]",
        "site[T.d]",
        "treated",
        "age",
    ]
    for name, on, off in (
        ("site[T.d]", {"site": "d"}, {"site": "a"}),
        ("treated", {"treated": 1}, {"treated": 0}),
    ):
        sets = FRAME.assign(**on), FRAME.assign(**off)
        assert_allclose(
            table.loc[name][:5].astype(float),
            MODEL.compare(*sets).to_pandas().iloc[0, :5].astype(float),
        )
        means = [MODEL.predict_proba(rows)[:, 1].mean() for rows in sets]
        assert table["estimate"][name] == pytest.approx(means[0] - means[1])


def test_a_step_has_no_derivative():
    table = (
        Owen(formula="I(age > 60) + treated")
        .fit(FRAME, y)
        .marginal_effects(FRAME)
        .to_pandas()
    )
    assert table["status"].to_dict() == {"treated": "ok", "age": "stepped"}


@pytest.mark.parametrize("drop_first", [True, False])
def test_a_matrixs_dummies_move_together(drop_first):
    X = pd.get_dummies(FRAME, drop_first=drop_first, dtype=float)
    ours, theirs = (
        Owen().fit(f, y).marginal_effects(f).to_pandas() for f in (X, FRAME)
    )
    columns = ["estimate", "std_error", "lower", "upper"]
    assert_allclose(
        ours.loc["site_d", columns].astype(float),
        theirs.loc["site[T.d]", columns].astype(float),
        1e-5,
    )


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("tied", ["age ** 2", "age ** 3", "age * treated"])
def test_a_matrixs_products_are_refused(tied, scaled):
    X = FRAME[["treated", "age"]].assign(tied=FRAME.eval(tied))
    X = (
        StandardScaler().set_output(transform="pandas").fit_transform(X)
        if scaled
        else X
    )
    with pytest.raises(ValueError, match=r"'age', 'tied'.*formula"):
        Owen().fit(X, y).marginal_effects(X)


def test_a_variables_name_stands_for_all_its_terms():
    assert [
        MODEL.wald_test(t).df
        for t in ("site", "age", "site:treated", ["site", "treated"])
    ] == [6, 2, 3, 7]
    assert MODEL.wald_test("site[T.b]").df == 1


def test_a_matrixs_ratios_come_from_its_profiles():
    X = FRAME[["treated", "age"]]
    tables = [
        Owen(formula=f, regime="finite").fit(X, y).anova().to_pandas()
        for f in (None, ".")
    ]
    assert_allclose(tables[0]["statistic"], tables[1]["statistic"], 0.01)
    assert_allclose(
        tables[0]["p_value"],
        Owen(regime="finite").fit(X, y).summary().columns["p_value"][1:],
        1e-6,
    )


def test_copies_within_groups_add_nothing_to_a_test():
    index, formula = np.tile(FRAME.index, 3), "site + treated + poly(age, 2)"
    often = (
        Owen(formula=formula, regime="finite")
        .fit(FRAME.iloc[index], y[index], groups=index)
        .anova()
        .to_pandas()
    )
    once = (
        Owen(formula=formula, regime="finite")
        .fit(FRAME, y)
        .anova(kind="model")
        .to_pandas()
    )
    assert_allclose(often["statistic"] / often["design_effect"], once["statistic"], 0.1)


def test_villages_without_events_are_tested_as_villages():
    village = np.arange(2000) // 50
    frame = pd.DataFrame({"arm": np.array(["b", "c"])[village % 2]}).mask(
        village[:, None] < 5, "d"
    )
    labels = (village >= 30) & (np.arange(2000) % 50 < 10)
    model = fit_quietly(Owen(), frame, labels, groups=village)
    assert model.anova(kind="model").columns["p_value"] < 1e-4
    assert model.anova().columns["p_value"] > 0.3


def test_a_ridge_has_no_likelihood_ratio_test():
    with pytest.raises(ValueError, match="wald_test"):
        Owen(C="auto").fit(FRAME, y).anova()


@pytest.mark.parametrize(
    "settings",
    [{}, {"C": "auto"}, {"smooth": True}, {"formula": "site * age + treated"}],
)
def test_the_parts_sum_to_the_log_odds(Classifier, settings):
    model = Classifier(prevalence=0.01, **settings).fit(
        FRAME, np.where(y, "fraud", "ok")
    )
    parts = model.explain(FRAME)
    assert list(parts)[:3] == list(FRAME)
    assert_allclose(parts.sum(axis=1) + model.baseline_, model.decision_function(FRAME))
    assert_allclose(parts[list(FRAME)].mean(), 0, atol=1e-10)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_matrixs_parts(Classifier, layout):
    X, labels = gaussian(300, 30)
    model = Classifier().fit(layout(X), labels)
    parts = model.explain(layout(X))
    assert sparse.issparse(parts) == (layout is sparse.csr_array)
    assert_allclose(
        parts.sum(axis=1) + model.baseline_, model.decision_function(X), atol=1e-4
    )


def test_a_curve_of_a_formula_is_its_terms_sum():
    curve = MODEL.effect_curve("age", kind="model", grid=[30, 80]).to_pandas()
    peer = smf.logit("y ~ site * treated + age + I(age ** 2)", FRAME.assign(y=y)).fit(
        disp=0
    )
    rows = np.array([[30, 900], [80, 6400]]) - [
        FRAME["age"].mean(),
        (FRAME["age"] ** 2).mean(),
    ]
    test = peer.t_test(np.pad(rows, [(0, 0), (8, 0)]))
    assert_allclose(curve[["lower", "upper"]], test.conf_int(), 1e-5)


def test_a_paper_table_shows_the_reference_and_its_counts():
    summary = Owen(regime="finite").fit(FRAME, y).summary()
    lines, first = summary.to_markdown().splitlines(), FRAME["site"] == "a"
    assert lines[2].startswith("| site | ")
    assert (
        lines[3]
        == f"| &emsp;a | {y[first].sum()} | {first.sum():,} | 1 (reference) |  |"
    )
    assert f"| {np.exp(summary.columns['estimate'][1]):.2f} (" in lines[4]
    assert r"\quad {a} & " in summary.to_latex()
    assert "site[a]" in str(summary)
    assert "Statistic" in MODEL.anova().to_markdown()
    ax = CoefficientDisplay(summary).plot(Figure().subplots()).ax_
    assert [t.get_text() for t in ax.get_yticklabels()] == [
        "site",
        *"abcd",
        "treated",
        "age",
    ]
    assert "reference level" in [t.get_text() for t in ax.get_legend().get_texts()]


def test_names_stay_text_in_a_paper_table():
    frame = FRAME.assign(
        site=FRAME["site"].replace({"b": "<b>|$5*\n", "c": r"\input{x}_%"})
    )
    summary = Owen().fit(frame, y).summary()
    assert r"&lt;b&gt;\|\$5\* " in summary.to_markdown()
    assert r"\textbackslash{}input\{x\}\_\%" in summary.to_latex()


@pytest.mark.parametrize("reference", "abd")
def test_an_empty_cell_gives_no_number_that_depends_on_the_reference(reference):
    kept = (FRAME["site"] != "a") | (FRAME["treated"] == 0)
    formula = f"treated * C(site, Treatment('{reference}'))"
    model = Owen(formula=formula, regime="finite").fit(FRAME[kept], y[kept])
    assert model.summary().to_pandas()["status"]["treated"] == "ok"
    test = model.wald_test(model.anova().terms[-1], kind="model")
    assert test.df == 2
    assert test.statistic == pytest.approx(
        model.anova().columns["statistic"][-1], abs=0.1
    )
    assert (
        model.marginal_effects(FRAME[kept]).to_pandas()["status"]["treated"]
        == "aliased"
    )
    assert_allclose(model.predict_proba_interval(FRAME[~kept][:1]), [[0, 1]])
    assert (model.predict_proba_interval(FRAME[kept]) < 0.5).all()
    with pytest.raises(ValueError, match="empty cell"):
        model.compare(FRAME[~kept], FRAME[kept])


def test_a_square_root_has_no_derivative_at_zero():
    frame = FRAME.assign(visits=FRAME.index % 9)
    status = [
        Owen(formula=f).fit(frame, y).marginal_effects(frame).columns["status"][0]
        for f in ("sqrt(visits)", "log1p(visits)", "I(visits ** 2)")
    ]
    assert status == ["stepped", "ok", "ok"]


def test_a_matrixs_factors_are_remembered_for_a_few_rows():
    X = pd.get_dummies(FRAME, drop_first=True, dtype=float)
    ours, theirs = (
        Owen().fit(f, y).marginal_effects(f[:9]).to_pandas() for f in (X, FRAME)
    )
    assert ours["estimate"]["site_d"] == pytest.approx(theirs["estimate"]["site[T.d]"])


def test_a_comparison_refuses_a_misspelt_level():
    with pytest.raises(ValueError, match=r"'site'.*no training row"):
        MODEL.compare(FRAME.assign(site="B"), FRAME)
