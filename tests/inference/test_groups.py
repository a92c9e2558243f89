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


def by_definition(A, y, groups, tested):
    """Return Mancl and DeRouen's covariance and its degrees, from n x n matrices."""
    chance = expit(A @ reference.logistic_fit(A, y))
    root = np.sqrt(chance * (1 - chance))
    influence = np.linalg.pinv(A * root[:, None])
    annihilator = np.eye(len(y)) - A * root[:, None] @ influence
    moves, maps = [], []
    for inside in groups == np.unique(groups)[:, None]:
        adjustment = np.linalg.pinv(annihilator[inside][:, inside], 1e-7, True)
        weights = tested @ influence[:, inside] @ adjustment
        moves.append(weights @ ((y - chance) / root)[inside])
        maps.append(weights @ annihilator[inside])
    maps = np.linalg.inv(np.linalg.cholesky(np.einsum("gin,gjn", maps, maps))) @ maps
    pairs = np.einsum("gin,hjn->ghij", maps, maps)
    variance = np.einsum("ghij,ghji", pairs, pairs) + np.einsum(
        "ghii,ghjj", pairs, pairs
    )
    return np.transpose(moves) @ moves, len(tested) * (len(tested) + 1) / variance


def sites(sizes, treated, seed=0):
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    X = np.column_stack([site < treated, rng.normal(size=(len(site), 2))])
    scores = 0.4 * X[:, 1] - 2 + 1.2 * rng.normal(size=len(sizes))[site]
    return X, 1 * (rng.logistic(size=len(site)) < scores), site


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("sizes", "treated"), [([60] * 14, 7), ([60] * 24, 2), ([700] + [30] * 15, 8)]
)
def test_the_correction_and_its_degrees_follow_their_definitions(
    sizes, treated, layout
):
    X, y, site = sites(sizes, treated)
    A, model = reference.design(X), Owen(regime="finite").fit(layout(X), y, groups=site)
    variance, df = by_definition(A, y, site, np.eye(4)[1:2])
    half = np.ptp(model.conf_int(method="wald")[0]) / 2
    floor = np.ptp(model.conf_int(kind="model", method="wald")[0]) / 2
    assert floor < half
    assert half == pytest.approx(stats.t.ppf(0.975, df) * variance.item() ** 0.5, 0.02)


def test_a_joint_test_follows_hotellings_law():
    X, y, site = sites([100] * 16, 8)
    X[:, 2] = site % 2
    tested, model = np.eye(4)[[1, 3]], Owen(regime="finite").fit(X, y, groups=site)
    covariance, df = by_definition(reference.design(X), y, site, tested)
    slopes = model.coef_[0, [0, 2]]
    statistic = slopes @ np.linalg.solve(covariance, slopes)
    test = model.wald_test([0, 2])
    assert test.statistic == pytest.approx(statistic)
    assert test.p_value == pytest.approx(
        stats.f.sf(statistic * (df - 1) / (2 * df), 2, df - 1)
    )


def test_a_joint_test_needs_more_groups_than_terms():
    X, y = samples.gaussian(600, 100, 6)
    model = Owen(regime="finite").fit(X, y, groups=np.arange(600) % 5)
    with pytest.raises(ValueError, match="Too few groups"):
        model.wald_test(list(range(6)))


def test_site_dummies_may_be_clustered_by_site():
    X, y, site = sites([150] * 8, 0, seed=1)
    X = np.column_stack([X[:, 1], np.eye(8)[site, 1:]])
    model = Owen(regime="finite").fit(X, y, groups=site)
    variance, df = by_definition(reference.design(X), y, site, np.eye(9)[1:2])
    ends, plain = (
        model.conf_int(kind=k, method="wald") for k in ("population", "model")
    )
    half = stats.t.ppf(0.975, df) * variance.item() ** 0.5
    assert np.ptp(ends[0]) == pytest.approx(max(2 * half, np.ptp(plain[0])), 0.01)
    assert (np.diff(plain) <= np.diff(ends)).all()
    assert (np.diff(ends) < 1.6 * np.diff(plain)).all()


def test_one_treated_site_is_judged_by_how_the_others_vary():
    hits = []
    for seed in range(60):
        X, y, site = sites([300] * 20, 1, seed)
        low, high = samples.fit_quietly(
            Owen(regime="finite"), X, y, groups=site
        ).conf_int()[0]
        hits.append(low <= 0 <= high)
    assert np.mean(hits) >= 0.9


@pytest.mark.parametrize("noise", [0, 6])
def test_a_level_without_events_counts_groups_and_not_rows(noise):
    village = np.arange(2000) // 50
    y = (village >= 30) & (np.arange(2000) % 50 < 10)
    X = np.c_[village < 5, np.random.default_rng(0).normal(size=(2000, noise))]
    model = samples.fit_quietly(Owen(), X, y, groups=village)
    assert model.summary().columns["p_value"][1] > 0.2
    assert model.summary(kind="model").columns["p_value"][1] < 1e-5


def test_an_interval_is_near_the_jackknifes_with_students_t():
    X, y, groups = clustered(n_groups=20)
    A, model = reference.design(X), Owen(regime="finite").fit(X, y, groups=groups)
    moves = [
        reference.logistic_fit(A[groups != g], y[groups != g])[2] for g in range(20)
    ]
    error = np.sqrt(((moves - model.coef_[0, 1]) ** 2).sum())
    half = np.ptp(model.conf_int(method="wald")[1]) / 2
    df = by_definition(A, y, groups, np.eye(3)[2:])[1]
    assert half == pytest.approx(stats.t.ppf(0.975, df) * error, rel=0.05)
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


@pytest.mark.parametrize("size", [1, 50, 1000])
def test_five_villages_are_five_trials_whatever_their_size(size):
    village = np.append(np.arange(5).repeat(size), np.arange(5, 45).repeat(100))
    y = (village >= 5) & (np.arange(len(village)) % 50 == 0)
    model = samples.fit_quietly(
        Owen(regime="finite"), 1.0 * (village < 5)[:, None], y, groups=village
    )
    upper = model.compare([[1]], [[0]]).columns["upper"] + 0.02
    assert upper == pytest.approx(1 - 0.05 ** (1 / 5), abs=0.02)


def test_sites_that_differ_are_found_by_their_dummies():
    _, y, site = sites([200] * 15, 0)
    model = samples.fit_quietly(
        Owen(regime="finite"), np.eye(15)[site, 1:], y, groups=site
    )
    assert model.wald_test(list(range(14))).p_value < 1e-4
