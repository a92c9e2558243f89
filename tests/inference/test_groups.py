import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import expit
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from tests import reference, samples


def clustered(n_rows=3000, n_groups=40, seed=0):
    rng = np.random.default_rng(seed)
    groups = (n_groups * rng.random(n_rows) ** 2).astype(int)
    X = np.column_stack([rng.normal(size=n_rows), rng.normal(size=n_groups)[groups]])
    scores = X @ [0.5, 0.5] + rng.normal(size=n_groups)[groups] - 3
    return X, (rng.random(n_rows) < expit(scores)).astype(int), groups


@pytest.mark.parametrize("shape", [(3000, 40), (600_000, 200_000)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_covariance_is_statsmodels(shape, layout):
    X, y, groups = clustered(*shape)
    model = Owen(regime="finite").fit(layout(X), y, groups=groups)
    settings = {"groups": groups, "use_correction": False}
    peer = sm.Logit(y, sm.add_constant(X)).fit(
        disp=0, cov_type="cluster", cov_kwds=settings
    )
    count = len(np.unique(groups))
    assert_allclose(
        model.covariance(intercept=True), peer.cov_params() * count / (count - 1), 1e-5
    )


def test_an_interval_is_near_the_jackknifes_with_students_t():
    X, y, groups = clustered(n_groups=20)
    A, model = reference.design(X), Owen(regime="finite").fit(X, y, groups=groups)
    moves = [
        reference.logistic_fit(A[groups != g], y[groups != g])[2] for g in range(20)
    ]
    error = np.sqrt(((moves - model.coef_[0, 1]) ** 2).sum())
    half = np.ptp(model.conf_int(method="wald")[1]) / 2
    assert half == pytest.approx(stats.t.ppf(0.975, 17) * error, rel=0.05)
    assert half > 2 * np.ptp(model.conf_int(kind="model")[1]) / 2
    test = model.wald_test([1])
    assert test.p_value == pytest.approx(
        model.summary(method="wald").columns["p_value"][2]
    )


@pytest.mark.parametrize("settings", [{}, {"regime": "finite"}, {"prevalence": 0.001}])
def test_repeated_rows_in_a_group_add_no_information(settings):
    X, y = samples.with_empty_level(4000, 100)
    once = samples.fit_quietly(Owen(**settings), X, y, groups=np.arange(4000))
    copies = np.tile(np.arange(4000), 4)
    often = samples.fit_quietly(Owen(**settings), X[copies], y[copies], groups=copies)
    assert_allclose(often.covariance()[:2, :2], once.covariance()[:2, :2], 0.03)
    assert_allclose(often.conf_int()[:2], once.conf_int()[:2], atol=0.03)
    assert often.conf_int()[2, 1] == pytest.approx(once.conf_int()[2, 1], abs=0.25)


SPELLINGS = {
    "text": lambda g: np.char.add("site ", g.astype(str)),
    "list": lambda g: [str(each) for each in g],
    "floats": lambda g: g / 4,
    "dates": lambda g: g.astype("datetime64[D]"),
    "category": lambda g: pd.Series(g.astype(str), dtype="category"),
    "nullable": lambda g: pd.Series(g, dtype="Int64"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_any_spelling_of_groups(name):
    X, y, groups = clustered()
    fits = [
        Owen(regime="finite").fit(X, y, groups=g)
        for g in (groups, SPELLINGS[name](groups))
    ]
    assert_allclose(fits[0].conf_int(), fits[1].conf_int())


@pytest.mark.parametrize("name", ["text", "floats"])
def test_groups_may_span_dask_partitions(name):
    X, y, groups = clustered()
    lazy = (
        da.from_array(X, (400, 2)),
        da.from_array(y, 700),
        None,
        da.from_array(SPELLINGS[name](groups), 900),
    )
    fits = (
        Owen(regime="finite").fit(*lazy),
        Owen(regime="finite").fit(X, y, groups=groups),
    )
    assert_allclose(fits[0].conf_int(), fits[1].conf_int(), 1e-6)


def test_groups_are_routed():
    X, y, groups = clustered()
    with config_context(enable_metadata_routing=True):
        model = Owen(regime="finite").set_fit_request(groups=True)
        search = GridSearchCV(model, {"C": [1.0]}, cv=GroupKFold(2)).fit(
            X, y, groups=groups
        )
    assert search.best_estimator_.summary().header["Groups"] == "40"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda g: g % 3, "too few groups"),
        (lambda g: 0 * g, "too few groups"),
        (lambda g: g[1:], "groups has shape"),
        (lambda g: np.where(g, g, np.nan), "missing"),
        (lambda g: [each or None for each in g], "missing"),
        (lambda g: pd.Series(g, dtype="string").mask(g == 0), "missing"),
    ],
)
def test_bad_groups_change_nothing(spoil, message):
    X, y, groups = clustered()
    model = Owen(regime="finite").fit(X, y)
    before = model.conf_int()
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, groups=spoil(groups))
    assert (model.conf_int() == before).all()
