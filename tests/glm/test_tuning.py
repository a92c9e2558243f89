"""The ridge that leave-one-out chooses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from sklearn_imbalance_logit._glm.leave_one_out import left_out, left_out_loss
from sklearn_imbalance_logit._glm.newton import Status
from sklearn_imbalance_logit._glm.tuning import tune
from sklearn_imbalance_logit._linalg.factor import Cholesky
from sklearn_imbalance_logit._linalg.matrices import dense

from ..samples import gaussian, mixed, separated
from .ridge_fits import CONTROL, dataset, identifiers, newton, ridge_fit

SAMPLES = {
    "mixed": lambda: mixed(1, 800),
    "separated": separated,
    "one event": lambda: gaussian(30, 1, 2),
    "subsampled": lambda: gaussian(17_000, 40, 3),
    "few rows": lambda: gaussian(50, 12, 400, distance=4),
    "identifiers": lambda: identifiers(1500, 400, 0.04),
}
each_sample = pytest.mark.parametrize("name", SAMPLES)


def chances(data, X, **settings):
    fit = tune(data, CONTROL, factor=False, **settings)
    assert fit.solution.status is Status.CONVERGED
    theta = data.rows.coordinates.raw(fit.solution.theta)
    return expit(X @ theta[1:] + theta[0] + fit.shift)


def test_the_precision_minimises_the_criterion_of_real_refits():
    X, y = gaussian(120, 20, 6, distance=1.2)
    fit = tune(dataset(X, y), CONTROL)

    def criterion(precision):
        penalty = precision * (2 * X.std(axis=0)) ** 2
        scores = [newton(X, y, penalty, 1 - row)[0] @ row for row in np.eye(120)]
        loss = np.logaddexp(0, (1 - 2 * y) * scores).sum()
        return loss + (np.log(4 * precision) / 2.5) ** 2 / 2

    best = min(map(criterion, 2.0 ** np.arange(-3, 5)))
    assert criterion(fit.precision) < best + 0.2


@each_sample
def test_the_result_is_the_ridge_fit_that_it_describes(name):
    X, y = SAMPLES[name]()
    data = dataset(X, y)
    fit = tune(data, CONTROL)
    assert isinstance(fit.solution.point.curvature, Cholesky)
    theta = data.rows.coordinates.raw(fit.solution.theta)
    residual = expit(X @ theta[1:] + theta[0]) - y
    assert residual.sum() == pytest.approx(0, abs=1e-7)
    assert_allclose(residual @ X, -fit.precision * fit.units**2 * theta[1:], atol=1e-7)
    assert fit.loss == pytest.approx(
        left_out_loss(fit.objective, fit.solution, True), rel=0.02
    )


def test_the_shift_balances_the_left_out_probabilities():
    X, y = gaussian(400, 12, 100, distance=3)
    data = dataset(X, y)
    fit = tune(data, CONTROL)
    scores = data.rows.reduce(left_out(fit.objective, fit.solution, True).scores)[0]
    assert fit.shift > 0.05
    assert expit(scores + fit.shift).sum() == pytest.approx(12, rel=1e-4)


@each_sample
def test_order_units_storage_and_weights_change_nothing(name):
    X, y = SAMPLES[name]()
    X, rng = dense(X), np.random.default_rng(0)
    weight = np.maximum(rng.integers(3, size=len(y)), y)
    expected = chances(dataset(X.repeat(weight, 0), y.repeat(weight)), X)
    order = rng.permutation(len(y))
    Z = (X * 10 ** rng.uniform(-4, 4, X.shape[1]))[:, rng.permutation(X.shape[1])]
    rows = sparse.csr_array(Z[order]), y[order], 1.0 * weight[order]
    for remote in (False, True):
        data = dataset(*rows, n_blocks=3, remote=remote)
        assert_allclose(chances(data, Z), expected, rtol=1e-7)


@pytest.mark.parametrize("name", ["mixed", "separated", "subsampled", "few rows"])
def test_shifts_change_nothing(name):
    X, y = SAMPLES[name]()
    assert_allclose(
        chances(dataset(X + 500, y), X + 500), chances(dataset(X, y), X), rtol=1e-7
    )


@each_sample
def test_a_start_changes_only_the_work(name):
    X, y = SAMPLES[name]()
    data = dataset(X, y)
    cold, expected = tune(data, CONTROL, factor=False), chances(data, X)
    for factor in (1, 50):
        start = factor * cold.solution.theta
        assert_allclose(chances(data, X, start=start), expected, rtol=1e-7)
    warm = tune(data, CONTROL, start=cold.solution.theta)
    assert warm.solution.n_iter == 1


def test_sampling_weights_have_no_scale():
    X, y = mixed(1, 800)
    weight = np.random.default_rng(0).uniform(0.5, 2, 800)
    small, large = (dataset(X, y, k * weight, frequency=False) for k in (1e-3, 10))
    assert_allclose(chances(small, X), chances(large, X), rtol=1e-6)


@pytest.mark.parametrize("event", [0, 1])
@pytest.mark.parametrize("sentinels", [[999999], [1e4, 1e6, 1e6, 1e9]], ids=len)
def test_sentinels_on_the_harmless_side_change_little(event, sentinels):
    X, y = gaussian(1500, 60, 3, distance=1.5)
    rows = np.flatnonzero(y == event)[: len(sentinels)]
    clean = np.delete(X, rows, 0), np.delete(y, rows)
    X[rows, 0] = (2 * event - 1) * np.array(sentinels)
    expected = chances(dataset(*clean), clean[0])
    assert_allclose(chances(dataset(X, y), clean[0]), expected, rtol=0.03)


def test_a_sentinel_that_pins_one_slope_spares_the_others():
    X, y = gaussian(1500, 60, 3, distance=1.5)
    expected = chances(dataset(X[:, 1:], y), X[:, 1:])
    X[y.argmin(), 0] = 999999
    rest = np.arange(1500) != y.argmin()
    assert_allclose(chances(dataset(X, y), X)[rest], expected[rest], rtol=0.1)


def test_heavy_tails_count_in_the_units_when_they_mislead():
    rng = np.random.default_rng(0)
    X, y = rng.standard_cauchy((2000, 20)) ** 3, np.arange(2000) < 15
    data = dataset(X, y)
    assert (tune(data, CONTROL).units > 2 * data.units.tame).all()


@pytest.mark.parametrize("width", [5, 300])
@pytest.mark.parametrize("intercept", [False, True])
def test_an_offset_and_a_missing_intercept_are_held(width, intercept):
    X, y = gaussian(80, 20, width, distance=2)
    X[:, 0] = 0
    data = dataset(X, y, offset=3, center=False)
    fit = tune(data, CONTROL, free=data.candidates[1 - intercept :])
    theta = fit.solution.theta
    assert (theta[1], theta[3]) == (0, 1)
    assert (theta[0] != 0, fit.shift != 0) == (intercept, intercept)
    gradient = (expit(X @ theta[1:] + theta[0]) - y) @ X
    gradient += fit.precision * fit.units**2 * theta[1:]
    assert_allclose(np.delete(gradient, 2), 0, atol=1e-7)


def test_constant_columns_alone_give_the_event_rate():
    y = np.arange(100) < 10
    assert_allclose(
        chances(dataset(np.ones((100, 2)), y), np.ones((1, 2))), 0.1, rtol=0.01
    )


def test_groups_keep_near_copies_from_vouching_for_each_other():
    X, y = gaussian(100, 15, 40, distance=0)
    rows = X.repeat(5, 0), y.repeat(5)
    rows = rows[0] + 1e-3 * np.random.default_rng(0).normal(size=(500, 40)), rows[1]
    leaky = tune(dataset(*rows), CONTROL)
    sound = tune(dataset(*rows, groups=np.arange(500) // 5), CONTROL)
    assert leaky.precision < 1
    assert sound.precision > 30


def test_few_events_among_identifiers_do_not_lose_to_a_constant():
    X, y = identifiers(40_000, 2000, 0.0007, n_factors=5, effect=0, width=2**18)
    rate = y[:20_000].mean()
    chance = chances(dataset(X[:20_000], y[:20_000]), X[20_000:])
    # The labels are noise, so the expected loss is known.
    expected = -np.mean(rate * np.log(chance) + (1 - rate) * np.log1p(-chance))
    assert expected < -1.01 * (rate * np.log(rate) + (1 - rate) * np.log1p(-rate))


@pytest.mark.parametrize("matrix_free", [False, True])
@pytest.mark.parametrize(
    "sample",
    [
        lambda: identifiers(2000, 200, 0.05, width=900),
        lambda: gaussian(40, 10, 600),
        lambda: gaussian(300, 30, 600),
        lambda: [each.repeat(2, 0) for each in gaussian(40, 10, 600)],
    ],
    ids=["empty columns", "few rows", "more columns than rows", "equal rows"],
)
def test_a_reduced_ridge_fit_is_the_same_fit(sample, matrix_free):
    X, y = sample()
    precision = np.random.default_rng(0).uniform(0.5, 2, X.shape[1])
    data = dataset(X, y, n_blocks=2)
    solution = ridge_fit(data, precision, matrix_free=matrix_free)[1]
    assert isinstance(solution.point.curvature, Cholesky) != matrix_free
    theta = data.rows.coordinates.raw(solution.theta)
    assert_allclose(X @ theta[1:] + theta[0], newton(X, y, precision)[0], atol=1e-7)


def test_collinear_numbers_among_identifiers_need_no_factor():
    X, y = identifiers(2000, 250, 0.05)
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(2000, 40)) * np.geomspace(1e4, 1, 40)
    X = sparse.hstack([X, numbers @ rng.normal(size=(40, 40))], format="csr")
    data = dataset(X, y)
    solution = ridge_fit(data, 1, matrix_free=True)[1]
    assert solution.status is Status.CONVERGED
    assert solution.n_iter < 20
    theta = data.rows.coordinates.raw(solution.theta)
    assert_allclose(X @ theta[1:] + theta[0], newton(X, y, 1)[0], atol=1e-6)
