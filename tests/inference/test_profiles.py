"""Interval ends and p-values against profiles found by brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp

from benchmarks.coverage.designs import Design, measure
from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit._inference import subsample
from sklearn_imbalance_logit.exceptions import SeparationWarning
from tests import reference, samples


def profile(X, y, term, value, C=np.inf):
    """Return the least loss with one term held. A faint ridge ends any divergence."""
    A, penalty = reference.design(X), np.append(0, np.full(X.shape[1], 1 / C)) + 1e-10
    rest, offset = np.delete(np.arange(A.shape[1]), term), value * A[:, term]
    theta = reference.logistic_fit(A[:, rest], y, penalty=penalty[rest], offset=offset)
    loss = -log_expit((2 * y - 1) * (A[:, rest] @ theta + offset)).sum()
    return loss + (penalty[rest] @ theta**2 + penalty[term] * value**2) / 2


def true_ends(loss, estimate, drop, scale):
    least = loss(estimate)
    return [
        brentq(
            lambda b: loss(b) - least - drop,
            estimate,
            estimate + side * scale,
            rtol=1e-5,
        )
        for side in (-1, 1)
    ]


def with_outliers():
    X, y = samples.gaussian(1500, 25, 3, distance=0.6)
    X[np.flatnonzero(y == 0)[:2], [0, 1]] = -400, 25
    return X, y


CASES = {
    "few events": samples.gaussian(300, 8, 3),
    "mixed": samples.mixed(5, 1500),
    "outliers": with_outliers(),
    "many columns": samples.gaussian(600, 60, 24),
    "nine of ten": (
        np.repeat([1.0, 1, 0, 0], [9, 1, 100, 1000])[:, None],
        np.repeat([1, 0, 1, 0], [9, 1, 100, 1000]),
    ),
}


@pytest.mark.parametrize("C", [np.inf, 0.5])
@pytest.mark.parametrize("case", CASES)
def test_ends_are_the_profile_likelihoods(case, C):
    X, y = CASES[case]
    model = samples.fit_quietly(Owen(regime="finite", C=C), X, y)
    for level in (0.5, 0.95, 0.999):
        table = model.summary(level, "model").columns
        for term in np.flatnonzero(table["status"] == "ok")[:3]:
            ends = [table["lower"][term], table["upper"][term]]
            expected = true_ends(
                lambda b, term=term: profile(X, y, term, b, C),
                table["estimate"][term],
                stats.chi2.ppf(level, 1) / 2,
                2 * np.ptp(ends),
            )
            assert_allclose(ends, expected, rtol=0, atol=0.03 * np.ptp(expected) / 2)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_subsample_keeps_a_small_levels_profile(layout):
    X, y = samples.gaussian(300_000, 600, 4)
    X[:, 3] = np.arange(len(y)) % 150 == 0
    model = Owen(regime="finite").fit(layout(X), y)
    ends, least = model.conf_int(0.99, "model")[3], -model.log_likelihood_
    roots = np.sqrt([2 * (profile(X, y, 4, end) - least) for end in ends])
    assert_allclose(roots, 2.5758, rtol=0.02)
    assert np.abs(ends - model.conf_int(0.99, "model", method="wald")[3]).min() > 0.1


def test_the_limit_has_its_own_likelihood():
    X, y = samples.gaussian(3000, 12, 1)
    model = Owen(regime="limit").fit(np.exp(X / 2), y)
    gaps = np.exp(X[y == 0, 0] / 2) - np.exp(X[y == 1] / 2).mean()
    expected = true_ends(
        lambda b: 12 * logsumexp(b * gaps), model.coef_[0, 0], 1.9207, 3
    )
    assert_allclose(
        model.conf_int(kind="model")[0], expected, atol=0.015 * np.ptp(expected)
    )


@pytest.mark.parametrize("case", ["few events", "nine of ten"])
def test_the_sandwich_widens_the_profile_and_divides_the_likelihood_ratio(case):
    X, y = CASES[case]
    X = X + (X - X[y == 1].mean(axis=0)) * y[:, None] * (case == "few events")
    model = Owen(regime="finite").fit(X, y)
    table, trusting = model.summary().columns, model.summary(kind="model").columns
    widening = (table["std_error"] / trusting["std_error"])[1] ** 2
    assert widening > 1.05
    ratios = [
        2 * (profile(X, y, 1, b) + model.log_likelihood_)
        for b in (table["upper"][1], 0)
    ]
    assert ratios[0] == pytest.approx(3.8415 * widening, rel=0.06)
    assert table["p_value"][1] == pytest.approx(
        stats.chi2.sf(ratios[1] / widening, 1), rel=0.05
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["population", "model", "conditional"])
def test_an_interval_reaches_zero_at_its_p_value(seed, kind):
    model = samples.fit_quietly(Owen(), *samples.mixed(seed, 800))
    for column, p_value in enumerate(model.summary(kind=kind).columns["p_value"][1:]):
        if 1e-9 < p_value < 0.99:
            narrow, wide = (
                model.conf_int(1 - p_value * f, kind)[column] for f in (1.001, 0.999)
            )
            assert narrow.prod() > 0
            assert wide[0] < 0 < wide[1]


def test_intervals_nest():
    model = samples.fit_quietly(Owen(), *samples.mixed(2, 800))
    ends = np.array(
        [model.conf_int(level) for level in (0.01, 0.3, 0.5, 0.95, 0.999, 1 - 1e-9)]
    )
    assert (ends[1:, :, 0] <= ends[:-1, :, 0]).all()
    assert (ends[1:, :, 1] >= ends[:-1, :, 1]).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_diverging_terms_bound_and_p_value_are_the_profile_likelihoods(seed):
    X, y = samples.with_empty_level(600, 40, seed)
    with pytest.warns(SeparationWarning):
        model = Owen(regime="finite").fit(X, y)

    def drop(value):
        return profile(X, y, 3, value) + model.log_likelihood_

    for level in (0.5, 0.8, 0.95, 0.999):
        bound = brentq(lambda b, level=level: drop(b) + np.log1p(-level), -10, 10)
        assert_allclose(model.conf_int(level)[2], [-np.inf, bound], atol=0.02)
    assert model.summary().columns["p_value"][3] == pytest.approx(
        np.exp(-drop(0)), 0.01
    )


@pytest.mark.parametrize("n_rows", [3000, 400_000])
def test_a_level_without_events_obeys_the_rule_of_three(n_rows):
    y = np.arange(n_rows) < 300
    X = (np.arange(n_rows) >= n_rows - (n_rows - 300) // 100)[:, None]
    with pytest.warns(SeparationWarning):
        model = Owen().fit(X, y)
    # At an odds ratio of one the level would have had 300 / 99 events.
    assert_allclose(np.exp(model.conf_int()[0]), [0, 2.996 * 99 / 300], rtol=0.02)
    low, high = model.predict_proba_interval([[1]])[0]
    assert low == 0
    assert 3 < high * X.sum() < 4


def test_a_reference_without_events_bounds_every_level_from_below():
    X, y = samples.gaussian(900, 60, 1)
    levels = np.arange(900) % 3
    levels[(levels == 0) & (y == 1)] = 1
    X = np.column_stack([X, samples.one_hot(levels)[:, 1:]])
    with pytest.warns(
        SeparationWarning, match="reference level has no events.*'x1', 'x2'"
    ):
        model = Owen(regime="finite").fit(X, y)
    for term, (low, high) in enumerate(model.conf_int()[1:], start=2):
        assert high == np.inf
        assert profile(X, y, term, low) + model.log_likelihood_ == pytest.approx(
            2.996, 0.02
        )


def test_complete_separation_bounds_the_column_that_it_needs():
    X, y = samples.separated()
    model = samples.fit_quietly(Owen(), X, y)
    for kind, df in (("model", 2), ("population", 3)):
        ends = model.conf_int(kind=kind)
        assert 2 * profile(X, y, 1, ends[0, 0]) == pytest.approx(
            stats.chi2.ppf(0.95, df), 0.02
        )
        assert np.isinf([ends[0, 1], *ends[1]]).all()


@pytest.mark.parametrize("regime", ["auto", "finite"])
def test_a_wild_value_cannot_lend_a_level_false_precision(regime):
    X, y = samples.with_empty_level()
    # The level's only event is fitted perfectly, whatever the level's coefficient.
    X[y.argmax(), [0, 2]] = 999_999, 1
    with pytest.warns(SeparationWarning, match="'x2'"):
        model = Owen(regime=regime).fit(X, y)
    assert np.isneginf(model.conf_int()[2, 0])
    assert np.isnan(model.summary().columns["p_value"][3])


@pytest.mark.parametrize(
    "design",
    [
        Design("Gaussian", 10, 5, 1, 2000),
        Design("binary", 30, 4, 1, 2000),
        Design("skewed", 30, 4, 1, 2000, weighted=True),
        Design("Gaussian", 30, 10, 2, 300),
        Design("Gaussian", 100, 2, 1, 30_000, spread=1.5),
    ],
    ids=str,
)
def test_coverage(design):
    assert 0.93 <= measure(design, 200).mean <= 0.98


@pytest.mark.parametrize("sentinel", [99_999, 9_999_999])
@pytest.mark.parametrize("seed", range(10))
def test_a_sentinel_is_a_wall_and_no_evidence(sentinel, seed):
    X, y = np.random.default_rng(seed).normal(size=(200, 2)), np.arange(200) % 4 == 0
    X[:, 1] += X[:, 0]
    # Without the wild row, and with its column's slope kept from rising above zero.
    rest = np.delete(X, 1, axis=0), np.delete(y, 1)
    X[1, 0] = sentinel
    model = samples.fit_quietly(Owen(), X, y)
    table = Owen(regime="finite").fit(X, y).summary(kind="model").columns

    def loss(value):
        A, offset = reference.design(rest[0][:, :1]), value * rest[0][:, 1]
        theta = reference.logistic_fit(A, rest[1], offset=offset)
        return (
            profile(rest[0], rest[1], 2, value)
            if theta[1] < 0
            else profile(rest[0][:, 1:], rest[1], 1, value)
        )

    expected = true_ends(loss, table["estimate"][2], 1.9207, 2)
    assert_allclose(
        [table["lower"][2], table["upper"][2]], expected, atol=0.015 * np.ptp(expected)
    )
    assert model.regime_ == "finite"
    assert table["upper"][1] < 0.01
    assert (table["p_value"][1] < 0.05) == (
        2 * (profile(X, y, 1, 0) + Owen(regime="finite").fit(X, y).log_likelihood_)
        > 3.8415
    )


def assert_bounds_are_the_profiles(X, y, columns, layout=np.asarray):
    with pytest.warns(SeparationWarning):
        model = Owen(regime="finite").fit(layout(X), y)
    for level in (0.5, 0.95, 0.999):
        ends = model.conf_int(level, "model")
        for column in columns:
            (end,) = ends[column][np.isfinite(ends[column])]
            drop = profile(X, y, column + 1, end) + model.log_likelihood_
            assert drop == pytest.approx(-np.log1p(-level), 0.03)
    return model


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_rows_of_two_empty_levels_bear_on_neither_bound(layout):
    X, y = samples.gaussian(900, 45, 2)
    marks = (np.random.default_rng(1).random((900, 3)) < 0.2) & (y == 0)[:, None]
    # The last level lies within the first, which fits its rows whatever its slope.
    marks[:, 2] &= marks[:, 0]
    model = assert_bounds_are_the_profiles(np.hstack([X, marks]), y, [2, 3], layout)
    assert np.isinf(model.conf_int()[4]).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_small_difference_of_large_columns_diverges_without_bounds(seed):
    X, y = samples.gaussian(400, 40, 3, seed)
    # The third column repeats the first, but for two rows of the majority.
    X[:, 2] = X[:, 0]
    X[np.flatnonzero(y == 0)[:2], 2] += 0.01, 0.03
    with pytest.warns(SeparationWarning, match="'x0', 'x2'"):
        ends = Owen(regime="finite").fit(X * [1e6, 1, 1e6], y).conf_int()
    assert np.isinf(ends).all(axis=1).tolist() == [True, False, True]


def test_a_thin_complete_separation_bounds_neither_of_its_columns():
    X, y = samples.separated(300, 30)
    X = np.column_stack([X[:, 1] + 1e-6 * X[:, 0], X[:, 1]])
    ends = samples.fit_quietly(Owen(), X, y).conf_int(kind="model")
    assert_allclose(ends, [[-np.inf, np.inf]] * 2)


@pytest.mark.parametrize("wild", [0, 1e6])
def test_wide_profiles_keep_their_accuracy(wild):
    X, y = samples.gaussian(1500, 90, 28)
    X[np.flatnonzero(y == 0)[:2], [0, 5]] -= wild
    model = Owen(regime="finite").fit(X, y)
    for level in (0.5, 0.999):
        ends = model.conf_int(level, "model")[1:3]
        drops = [[profile(X, y, 2 + i, b) for b in ends[i]] for i in range(2)]
        roots = np.sqrt(2 * (np.array(drops) + model.log_likelihood_))
        assert_allclose(roots, stats.norm.isf((1 - level) / 2), rtol=0.02)


@pytest.mark.parametrize("sentinel", [1e4, 999_999_999, 1e12])
@pytest.mark.parametrize("regime", ["finite", "limit"])
def test_a_sentinel_in_an_empty_level_changes_no_other_term(regime, sentinel):
    X, y = samples.with_empty_level()
    rest = X[:, 2] == 0
    X[X[:, 2].argmax(), 0] = sentinel
    with pytest.warns(SeparationWarning, match="'x2'"):
        model = Owen(regime=regime).fit(X, y)
    expected = Owen(regime=regime).fit(X[rest, :2], y[rest])
    assert_allclose(model.coef_[:, :2], expected.coef_, atol=1e-7)
    assert_allclose(model.conf_int()[:2], expected.conf_int(), atol=1e-3)


@pytest.mark.parametrize("seed", [6, 18])
def test_a_wall_that_a_profile_leaves_holds_nothing_back(seed):
    X, y = samples.gaussian(200, 20, 5, seed, 0.5)
    X[:, 1] += X[:, 0]
    # This event is fitted perfectly while its column's slope has the sentinel's sign.
    wild, side = y.argmax(), np.random.default_rng(seed).choice([-1, 1])
    rest, labels = np.delete(X, wild, axis=0), np.delete(y, wild)
    X[wild, 0] = side * 1e9
    model = Owen(regime="finite").fit(X, y)
    for end in model.conf_int(kind="model")[1]:
        A = reference.design(np.delete(rest, 1, axis=1))
        free = side * reference.logistic_fit(A, labels, offset=end * rest[:, 1])[1] > 0
        loss = profile(rest[:, 1 - free :], labels, 1 + free, end)
        assert loss + model.log_likelihood_ == pytest.approx(1.9207, 0.05)


def graded_loans(seed):
    """Return 20 events among 35 grades, a rate that they nearly fix, and 11 regions."""
    rng = np.random.default_rng(seed)
    X, y = samples.gaussian(400, 20, 8, seed, 1.5)
    risk = rng.gamma(3, size=400) * (1 + 0.7 * y)
    levels = np.minimum((risk * 35 / 9).astype(int), 35), rng.integers(11, size=400)
    X[:, 0] = np.log(levels[0] + 5 + rng.choice([0, 0.3], 400, p=[0.9, 0.1]))
    factors = (each[:, None] == np.unique(each)[1:] for each in levels)
    return np.hstack([np.exp(X), *factors]), y


@pytest.mark.parametrize("seed", [1, 5, 8, 16])
def test_many_crossing_levels_without_events_have_the_profiles_bounds(seed):
    X, y = graded_loans(seed)
    with pytest.warns(SeparationWarning):
        model = Owen(regime="finite").fit(X, y)
    ends = model.conf_int(kind="model")
    bounded = np.flatnonzero(np.isfinite(ends).sum(axis=1) == 1)
    assert len(bounded) > 3
    assert np.abs(ends[np.isfinite(ends)]).max() < 1e4
    for column in bounded[:4]:
        (end,) = ends[column][np.isfinite(ends[column])]
        drop = profile(X, y, column + 1, end) + model.log_likelihood_
        assert drop == pytest.approx(2.996, 0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_subsample_keeps_every_small_levels_profile_among_many_columns(
    seed, monkeypatch
):
    X, y = samples.gaussian(60_000, 900, 4, seed)
    levels = np.random.default_rng(seed).integers(250, size=len(y))
    X = np.hstack([X, levels[:, None] == np.unique(levels[y == 1])[:20]])
    found = Owen(regime="finite").fit(X, y).conf_int(0.999)
    monkeypatch.setattr(subsample, "_ALL_VALUES", X.size)
    whole = Owen(regime="finite").fit(X, y).conf_int(0.999)
    assert (np.abs(found - whole) < 0.015 * np.ptp(whole, axis=1)[:, None]).all()


@pytest.mark.parametrize("regime", ["finite", "limit"])
@pytest.mark.parametrize("seed", range(3))
def test_a_subsample_keeps_the_profiles_of_columns_with_heavy_tails(
    seed, regime, monkeypatch
):
    rng = np.random.default_rng(seed)
    logs = rng.normal(size=(150_000, 8)) + rng.normal(size=(150_000, 1)) / 2
    y = rng.logistic(size=len(logs)) < logs[:, :4] @ [0.5, -0.5, 0.3, -0.3] - 6
    found = Owen(regime=regime).fit(np.exp(2.5 * logs), y).conf_int()
    monkeypatch.setattr(subsample, "_ALL_VALUES", logs.size)
    whole = Owen(regime=regime).fit(np.exp(2.5 * logs), y).conf_int()
    assert (np.abs(found - whole) < 0.015 * np.ptp(whole, axis=1)[:, None]).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_term_that_only_the_ridge_holds_has_its_prior_for_an_interval(seed):
    X, y = samples.gaussian(300, 30, 2, seed, distance=2)
    # These rows are fitted to within rounding, so their own columns' slopes are 1e-15.
    far = np.flatnonzero(y == 0)[:6]
    X[far, 0] = -np.linspace(35, 60, 6)
    X[far[-1], 0] = -1e4
    X = np.hstack([X, 0.01 * (np.arange(300)[:, None] == far)])
    ends = Owen(C=100.0, regime="finite").fit(X, y).conf_int(kind="model")[2:]
    assert_allclose(ends, [[-19.6, 19.6]] * 6, rtol=0.01)
