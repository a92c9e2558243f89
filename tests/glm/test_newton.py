"""Newton's method and its line search, on problems whose optimum is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_imbalance_logit._data.rows import LocalRows, cut
from sklearn_imbalance_logit._glm.line_search import search_line
from sklearn_imbalance_logit._glm.losses import LogisticLoss, softplus
from sklearn_imbalance_logit._glm.newton import Control, Status, minimize
from sklearn_imbalance_logit._glm.objective import Objective
from sklearn_imbalance_logit._glm.penalties import Ridge
from tests import reference, samples

OPTIMUM = np.array([-3.0, 1.0, -0.5, 0.25])


def objective_of(X, y, weight=None, free=None):
    size = X.shape[1] + 1
    free = np.arange(size) if free is None else np.array(free)
    rows = LocalRows(cut(X, y == 1, weight))
    return Objective(rows, LogisticLoss(), Ridge(np.zeros(size)), free)


def planted(n_rows, free=None):
    """Give each row both labels, weighted so that the gradient is zero at OPTIMUM."""
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    p = expit(reference.design(X) @ OPTIMUM)
    return objective_of(
        np.vstack([X, X]), np.repeat([1, 0], n_rows), np.append(p, 1 - p), free
    )


def solved(objective, start, max_iter=100, **options):
    point = objective.evaluate(np.array(start, dtype=float), True)
    return minimize(objective, point, Control(1e-9, max_iter), **options)


@pytest.mark.parametrize("n_rows", [50, 80_000])
@pytest.mark.parametrize("start", [[0, 0, 0, 0], [20, -10, 10, 5]])
def test_it_reaches_the_optimum_from_afar(n_rows, start):
    solution = solved(planted(n_rows), start)
    assert solution.status is Status.CONVERGED
    assert_allclose(solution.theta, OPTIMUM, atol=1e-7)


def test_held_coordinates_keep_their_values():
    solution = solved(planted(50, free=[0, 3]), [0, 1, -0.5, 0])
    assert_allclose(solution.theta, OPTIMUM, atol=1e-8)


def test_each_status_is_earned():
    assert solved(planted(50), np.zeros(4), max_iter=1).status is Status.UNFINISHED
    for data, status in (
        (samples.separated(), Status.SEPARATED),
        (samples.with_empty_level(), Status.DIVERGING),
    ):
        start = np.zeros(data[0].shape[1] + 1)
        assert solved(objective_of(*data), start, may_diverge=True).status is status


@pytest.mark.parametrize("length", [1e-2, 1, 1e6])
def test_a_line_search_gains_from_a_step_of_any_length(length):
    objective = planted(50)
    start, least = (objective.evaluate(each, True) for each in (np.zeros(4), OPTIMUM))
    found = search_line(objective, start, length * OPTIMUM, False)
    assert found.value - least.value < 0.7 * (start.value - least.value)


def test_softplus_has_its_derivatives_and_no_overflow():
    scores = np.array([-1e4, -30, -1, 0, 2, 30, 1e4])
    value, slope, curvature = softplus(scores.copy())
    assert_allclose(value, np.logaddexp(0, scores))
    assert_allclose(slope, expit(scores))
    assert_allclose(curvature, expit(scores) * expit(-scores), atol=1e-290)


def test_softplus_keeps_the_digits_of_small_losses():
    scores = np.array([-600.0, -80, -37, -30, -12])
    assert_allclose(softplus(scores.copy())[0], np.log1p(np.exp(scores)), rtol=1e-15)
