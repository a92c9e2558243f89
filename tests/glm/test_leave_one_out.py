"""Left-out scores against real refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_imbalance_logit._data.basis import well_conditioned
from sklearn_imbalance_logit._glm import leave_one_out
from sklearn_imbalance_logit._glm.belief_propagation import Beliefs, GroupBeliefs
from sklearn_imbalance_logit._glm.leave_one_out import left_out, left_out_loss
from sklearn_imbalance_logit._glm.third_order import stretch

from ..samples import gaussian, one_hot
from .ridge_fits import dataset, identifiers, newton, ridge_fit


def closed_form(data, precision, **settings):
    objective, solution = ridge_fit(data, precision, **settings)
    left = left_out(objective, solution, data.frequency)
    return np.hstack(
        objective.rows.reduce(lambda block: [np.array(left.scores(block))])
    )


def refits(X, y, precision, rows, weight=None, copies=True, offset=0.0):
    results = []
    for row in rows:
        rest = np.ones(len(y)) if weight is None else weight.copy()
        rest[row] = rest[row] - 1 if copies else 0
        results.append(np.array(newton(X, y, precision, rest, offset))[:, row])
    return np.transpose(results)


def group_refits(X, y, precision, groups):
    results = np.empty((2, len(y)))
    for group in np.unique(groups):
        inside = groups == group
        results[:, inside] = np.array(newton(X, y, precision, 1.0 * ~inside))[:, inside]
    return results


def loss(y, scores):
    return np.logaddexp(0, (1 - 2 * y) * scores).sum()


def share_missed(found, exact, fitted):
    """Return the error as a share of the change that leaving out makes."""
    return np.linalg.norm(found - exact) / np.linalg.norm(fitted - exact)


@pytest.mark.parametrize("precision", [0, 3])
@pytest.mark.parametrize("weights", [None, "frequency", "sampling"])
def test_scores_and_variances_match_refits(precision, weights):
    X, y = gaussian(200, 25, 4)
    weight = (
        None if weights is None else np.random.default_rng(0).integers(1, 4, 200) * 1.0
    )
    data = dataset(X, y, weight, n_blocks=3, frequency=weights != "sampling")
    scores, variances = closed_form(data, precision)
    exact = refits(X, y, precision, range(200), weight, copies=False)
    fitted = newton(X, y, precision, 1.0 if weight is None else weight)[0]
    assert share_missed(scores, exact[0], fitted) < 0.02
    assert_allclose(variances, exact[1], rtol=0.05)


def test_the_loss_is_that_of_refits():
    X, y = gaussian(200, 25, 4)
    found = left_out_loss(*ridge_fit(dataset(X, y), 1), True)
    assert found == pytest.approx(loss(y, refits(X, y, 1, range(200))[0]), rel=1e-3)


def test_an_offset_stays_held():
    X, y = gaussian(200, 25, 3)
    scores = closed_form(dataset(X, y, offset=3), 1)[0]
    exact = refits(X[:, :2], y, 1, range(200), offset=X[:, 2])[0]
    assert_allclose(scores, exact, atol=5e-3)


def test_mixed_coordinates_change_nothing():
    X, y = gaussian(200, 25, 3)
    data = dataset(np.column_stack([X, X[:, 0] - X[:, 1]]), y)
    mixed = well_conditioned(data, data.candidates)
    assert mixed.rows.coordinates.mixing is not None
    assert_allclose(closed_form(mixed, 2), closed_form(data, 2), rtol=1e-6)


def test_whole_weights_are_repeated_rows():
    X, y = gaussian(300, 50, 30)
    weight = np.random.default_rng(0).integers(4, size=300)
    weighted = closed_form(dataset(X, y, 1.0 * weight), 1)
    repeated = closed_form(
        dataset(X.repeat(weight, 0), y.repeat(weight), n_blocks=4), 1
    )
    assert_allclose(weighted.repeat(weight, 1), repeated, rtol=1e-6)


def test_a_row_of_leverage_one_has_finite_scores():
    X, y = gaussian(200, 25, 2)
    X = np.column_stack([X, np.arange(200) == y.argmax(), np.arange(200) == y.argmin()])
    assert np.isfinite(closed_form(dataset(X, y), 0)).all()


@pytest.mark.parametrize("matrix_free", [False, True])
def test_few_events_do_not_flatter_a_weak_prior(matrix_free, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_SPARSE_FACTOR_WIDTH", 0)
    X, y = identifiers(2500, 40, 0.003, effect=0)
    events = np.flatnonzero(y)
    scores = closed_form(dataset(X, y), 0.25, matrix_free=matrix_free)[0][events]
    exact, fitted = refits(X, y, 0.25, events)[0], newton(X, y, 0.25)[0][events]
    assert share_missed(scores, exact, fitted) < (0.2 if matrix_free else 0.1)


def test_stretch_solves_its_equation():
    share, rate = np.meshgrid([1e-6, 0.1, 0.5, 0.7], [-1e-6, -0.1, -1, -30])
    length, left = stretch(share, rate)
    assert_allclose((1 - share) * length + share * np.expm1(rate * length) / rate, 1)
    assert_allclose(left, 1 - share + share * np.exp(rate * length))


def test_more_columns_than_a_factor_allows():
    X, y = gaussian(60, 15, 2600, distance=6)
    # A rotation onto the rows' span changes no ridge fit.
    exact = refits(np.linalg.qr(X.T, mode="r").T, y, 1000, range(60))
    scores, variances = closed_form(dataset(X, y, n_blocks=2), 1000)
    assert_allclose(scores, exact[0], atol=0.03)
    assert_allclose(variances, exact[1], rtol=0.02)


def test_belief_propagation_is_near_the_factor():
    X, y = identifiers(3000, 300, 0.03)
    data = dataset(X, y, n_blocks=3)
    left = left_out(*ridge_fit(data, 1, matrix_free=True), True)
    assert isinstance(left.method, Beliefs)
    estimated, exact = closed_form(data, 1, matrix_free=True), closed_form(data, 1)
    assert np.median(estimated[1] / exact[1]) == pytest.approx(1, abs=0.06)
    assert loss(y, estimated[0]) == pytest.approx(loss(y, exact[0]), rel=0.025)


def grouped(n_groups, size):
    """Return rows whose group has an effect of its own, and a column that marks it."""
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(n_groups).repeat(size))
    X = rng.normal(size=(len(groups), 2))
    scores = X[:, 0] + rng.normal(size=n_groups)[groups] - 2
    y = (rng.logistic(size=len(groups)) < scores).astype(int)
    hashes = rng.integers(-(2**62), 2**62, n_groups)[groups]
    return np.column_stack([X, one_hot(groups)]), y, hashes


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_groups_across_blocks_are_left_out_whole(storage):
    X, y, groups = grouped(30, 20)
    data = dataset(storage(X), y, groups=groups, n_blocks=4)
    scores, variances = closed_form(data, 0.5)
    exact = group_refits(X, y, 0.5, groups)
    assert share_missed(scores, exact[0], newton(X, y, 0.5)[0]) < 0.03
    assert np.median(variances / exact[1]) == pytest.approx(1, abs=0.15)


def test_groups_without_a_factor(monkeypatch):
    monkeypatch.setattr(leave_one_out, "_SPARSE_FACTOR_WIDTH", 0)
    X, y, groups = grouped(60, 10)
    data = dataset(sparse.csr_array(X), y, groups=groups, n_blocks=4)
    assert isinstance(
        left_out(*ridge_fit(data, 1, matrix_free=True), True).method, GroupBeliefs
    )
    scores = closed_form(data, 1, matrix_free=True)[0]
    assert (
        share_missed(scores, group_refits(X, y, 1, groups)[0], newton(X, y, 1)[0]) < 0.1
    )


def test_too_many_groups_share_folds(monkeypatch):
    monkeypatch.setattr(leave_one_out, "TABLE_VALUES", 3 * 25)
    X, y, groups = grouped(100, 6)
    X = X[:, :2]
    scores = closed_form(dataset(X, y, groups=groups, n_blocks=4), 1)[0]
    exact = group_refits(X, y, 1, groups % 25)[0]
    assert share_missed(scores, exact, newton(X, y, 1)[0]) < 0.03


def test_groups_of_one_row_are_rows():
    X, y = gaussian(200, 25, 4)
    alone = closed_form(dataset(X, y, groups=np.arange(200)), 1)
    assert_allclose(alone[0], closed_form(dataset(X, y), 1)[0], atol=0.01)
