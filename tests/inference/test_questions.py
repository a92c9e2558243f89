"""Joint tests, contrasts and effects, against statsmodels and finite differences."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit.exceptions import SeparationWarning
from tests import reference, samples

X, y = samples.gaussian(3000, 300, 2)
LEVELS = np.random.default_rng(1).integers(3, size=3000)
FULL = pd.DataFrame(
    np.column_stack([X + np.array([0, 500]), samples.one_hot(LEVELS)]),
    columns=list("uvabc"),
)
FRAME = FULL.drop(columns="a")
MODEL = Owen(regime="finite").fit(FRAME, y)
PEER = sm.Logit(y, sm.add_constant(FRAME)).fit(disp=0)


@pytest.mark.parametrize(
    "terms",
    [
        ["b", "c"],
        [2, 3],
        ("c", -2),
        np.eye(4)[2:],
        [[0, 0, 1, 1], [0, 0, 1, -1], [0, 0, 2, 0]],
    ],
)
def test_a_joint_test_is_statsmodels(terms):
    ours, theirs = (
        MODEL.wald_test(terms, kind="model"),
        PEER.wald_test("b, c", scalar=True),
    )
    assert_allclose(
        [ours.statistic, ours.df, ours.p_value],
        [theirs.statistic, 2, theirs.pvalue],
        1e-6,
    )
    assert 0.8 * ours.statistic < MODEL.wald_test(terms).statistic <= ours.statistic


def test_a_full_factor_is_tested_and_contrasted_without_its_reference():
    full = Owen(regime="finite").fit(FULL, y)
    assert full.wald_test(list("abc")).statistic == pytest.approx(
        MODEL.wald_test(list("bc")).statistic
    )
    for level in "bc":
        against = full.contrast({level: 1, "a": -1}).to_pandas()
        assert list(against.index) == [f"{level} - a"]
        keys = ["estimate", "lower", "upper", "p_value"]
        assert_allclose(
            against[keys],
            MODEL.summary(method="wald").to_pandas().loc[[level], keys],
            1e-6,
        )
    aliased = FULL.columns[np.isnan(full.conf_int()[:, 0])][0]
    for ask in (full.wald_test, lambda name: full.contrast({name: 1})):
        with pytest.raises(ValueError, match=f"'{aliased}' .aliased"):
            ask(aliased)


def test_a_contrast_is_statsmodels():
    weights = [[0, 0, 1, -1], [2, 1, 0, 0]]
    table, theirs = (
        MODEL.contrast(weights, 0.9, "model").to_pandas(),
        PEER.t_test(np.c_[[0, 0], weights]),
    )
    assert_allclose(table[["lower", "upper"]], theirs.conf_int(0.1), 1e-6)
    assert_allclose(table["p_value"], theirs.pvalue, 1e-5)
    assert list(table.index) == ["b - c", "2 × u + v"]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_marginal_effects_are_statsmodels(layout):
    rows = layout(FRAME.to_numpy())
    table = (
        Owen(regime="finite").fit(rows, y).marginal_effects(rows, kind="model").columns
    )
    theirs = PEER.get_margeff(dummy=True)
    assert_allclose(table["estimate"][:2], theirs.margeff[:2], 1e-6)
    assert_allclose(table["std_error"][:2], theirs.margeff_se[:2], 1e-5)
    # The levels exclude each other, which statsmodels does not allow for.
    on, off = (
        PEER.predict(sm.add_constant(FRAME).assign(b=b, c=0)).mean() for b in (1, 0)
    )
    assert table["estimate"][2] == pytest.approx(on - off)


def range_of_difference(sets, theta, covariance):
    """Search the edge of Wald's 95% region for the logits of the two risks."""

    def logits(theta):
        return logit([expit(reference.design(rows) @ theta).mean() for rows in sets])

    slopes = [(logits(theta + h) - logits(theta - h)) / 2e-7 for h in 1e-7 * np.eye(5)]
    root = np.linalg.cholesky(np.transpose(slopes) @ covariance @ slopes)
    angles = np.linspace(0, 2 * np.pi, 5000)
    edge = logits(theta)[:, None] + 1.959964 * root @ [np.cos(angles), np.sin(angles)]
    differences = np.subtract(*expit(edge))
    return differences.min(), differences.max()


@pytest.mark.parametrize("scale", ["difference", "ratio"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"prevalence": 0.002}, {"C": 0.1}, {"firth": True}, {"offset": "u"}],
)
def test_a_comparison_follows_the_probabilities(scale, settings):
    model = Owen(regime="finite", **settings).fit(FRAME, y)
    sets = FRAME.assign(b=1.0, c=0.0), FRAME.assign(b=0.0, c=0.0)[:1000]

    def effect(theta):
        one, two = (expit(reference.design(rows) @ theta).mean() for rows in sets)
        return one - two if scale == "difference" else np.log(one / two)

    theta = np.append(model.intercept_, model.coef_)
    gradient = (
        np.array([effect(theta + h) - effect(theta - h) for h in 1e-7 * np.eye(5)])
        / 2e-7
    )
    error = np.sqrt(gradient @ model.covariance("model", intercept=True) @ gradient)
    row = model.compare(*sets, scale, kind="model").to_pandas().iloc[0]
    expected = np.exp(effect(theta) + 1.959964 * error * np.array([0, -1, 1]))
    if scale == "difference":
        covariance = model.covariance("model", intercept=True)
        expected = [effect(theta), *range_of_difference(sets, theta, covariance)]
    assert_allclose(
        [row.estimate, row.lower, row.upper, row.std_error], [*expected, error], 1e-3
    )


def test_effects_speak_of_the_class_that_is_named_and_take_weights():
    named = Owen(regime="finite").fit(FRAME, np.where(y, "fraud", "ok"))
    counts = np.arange(3000) % 3
    ours = named.marginal_effects(FRAME, event="fraud", sample_weight=counts)
    repeated = MODEL.marginal_effects(FRAME.loc[FRAME.index.repeat(counts)])
    assert ours.header["Risk of"] == "'fraud'"
    assert_allclose(
        ours.to_pandas().iloc[:, :5], repeated.to_pandas().iloc[:, :5], 1e-6
    )
    assert_allclose(
        named.marginal_effects(FRAME).columns["upper"],
        -MODEL.marginal_effects(FRAME).columns["lower"],
    )


def test_diverging_terms_are_refused_by_name_and_spare_the_others():
    rows, labels = samples.with_empty_level()
    model = samples.fit_quietly(Owen(), rows, labels)
    for ask in (
        lambda: model.wald_test([1, 2]),
        lambda: model.contrast({"x2": 1}),
    ):
        with pytest.raises(ValueError, match=r"'x2' .diverging"):
            ask()
    effects = model.marginal_effects(rows).to_pandas()
    assert list(effects["status"]) == ["ok", "ok", "diverging"]
    sets = (np.column_stack([rows[:, :2], np.full(len(rows), v)]) for v in (1, 0))
    assert_allclose(effects["upper"].iloc[2], model.compare(*sets).columns["upper"])
    assert model.compare(rows + np.eye(3)[0], rows).columns["lower"] > 0
    rest = rows[:, 2] == 0
    expected = Owen().fit(rows[rest, :2], labels[rest]).wald_test([0, 1]).statistic
    assert model.wald_test([0, 1]).statistic == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.wald_test(["b", "nope"]), "'nope' is no column"),
        (lambda m: m.wald_test([4]), "no column 4"),
        (lambda m: m.wald_test([0.5]), "0.5 is no column"),
        (lambda m: m.wald_test([0, 0, 1, -1]), "twice"),
        (lambda m: m.wald_test([]), "at least one"),
        (lambda m: m.wald_test(np.ones((2, 5))), "shape"),
        (lambda m: m.contrast([1, 2]), "shape"),
        (lambda m: m.contrast({"b": np.nan}), "NaN"),
        (lambda m: m.contrast({"b": 0}), "zero"),
        (lambda m: m.compare(FRAME, FRAME, "odds"), "scale"),
        (lambda m: m.marginal_effects(FULL), "feature names"),
        (lambda m: m.conf_int(method="score"), "method"),
    ],
)
def test_bad_questions(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(MODEL)


def test_a_constant_is_refused_beside_other_aliased_columns():
    rows = np.column_stack([np.ones(3000), X[:, 0], 1 - X[:, 0]])
    with pytest.raises(ValueError, match=r"'x0' .aliased"):
        Owen(regime="finite").fit(rows, y).wald_test([0])


def test_a_risk_difference_is_at_most_one():
    model = Owen(regime="finite").fit([[0]] * 5 + [[1]] * 3, [0, 0, 0, 0, 1, 1, 1, 0])
    upper = model.marginal_effects([[0]]).columns["upper"]
    assert 0.8 < upper < 1
    assert_allclose(model.compare([[0]], [[1]]).columns["lower"], -upper)


@pytest.mark.parametrize("seed", range(3))
def test_a_broken_identity_beside_a_near_copy_unbounds_only_its_own_rows(seed):
    X, y = samples.gaussian(500, 50, 4, seed)
    # A total is the sum of its parts in all but two rows, and has a rounded multiple.
    broken = np.flatnonzero(y == 0)[:2]
    X[:, 2] = X[:, 0] + X[:, 1]
    X[broken, 2] += 0.01, 0.02
    X[:, 3] = 3 * X[:, 2] + 1e-3 * X[:, 3]
    level, rest = np.arange(500) == broken[0], ~np.isin(np.arange(500), broken)
    with pytest.warns(SeparationWarning):
        model = Owen(regime="finite").fit(np.column_stack([level, X]), y)
    found = model.predict_proba_interval(np.column_stack([level, X]))
    expected = Owen(regime="finite").fit(X[rest], y[rest])
    assert_allclose(found[rest], expected.predict_proba_interval(X[rest]), 1e-4)
    assert (found[~rest, 0] == 0).all()
