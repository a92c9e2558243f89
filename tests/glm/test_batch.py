import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_imbalance_logit._glm.batch import Batch, descend
from sklearn_imbalance_logit._glm.refits.margin import settle_margin
from tests import reference

RNG = np.random.default_rng(0)
A = RNG.normal(size=(60, 4)) / 3
OFFSETS = RNG.normal(size=(5, 60)) * np.arange(1, 6)[:, None]


def evaluate(index, points, hessians):
    scores = points @ A.T + OFFSETS[index]
    p = expit(scores)
    second = np.einsum("kn,ni,nj->kij", p * (1 - p), A, A) if hessians else None
    return np.logaddexp(0, scores).sum(axis=1), p @ A, second


def solved(starts, normals, period, max_iter=200, function=evaluate, force=None):
    batch = Batch(
        function, lambda at: abs(at.falls) < 1e-12, max_iter, force, period, 4, 1e-12
    )
    return descend(batch, starts, normals)


@pytest.mark.parametrize("period", [1, 4, np.inf])
def test_each_function_reaches_its_own_minimum(period):
    last, converged = solved(np.full((5, 4), 9.0), np.zeros((5, 4)), period)
    expected = [reference.logistic_fit(A, np.zeros(60), offset=o) for o in OFFSETS]
    assert converged.all()
    assert_allclose(last.points + last.steps, expected, atol=1e-5)


@pytest.mark.parametrize("period", [1, np.inf])
def test_a_constraint_holds_and_its_multiplier_is_the_slope(period):
    normals = np.tile(np.eye(4)[0], (5, 1))
    here, there = (solved(t * normals, normals, period)[0] for t in (2, 2.001))
    for point, offset in zip(here.points + here.steps, OFFSETS, strict=True):
        rest = reference.logistic_fit(
            A[:, 1:], np.zeros(60), offset=offset + 2 * A[:, 0]
        )
        assert_allclose(point, [2, *rest], atol=1e-5)
    assert_allclose(here.forces, (there.values - here.values) / 0.001, atol=2e-3)


@pytest.mark.parametrize("with_values", [True, False])
def test_an_added_row_is_fitted_with_the_others(with_values):
    added = 5 * np.random.default_rng(1).normal(size=(5, 4))

    def function(*arguments):
        values, gradients, _ = evaluate(*arguments)
        return values if with_values else None, gradients, None

    def force(_, margins, variances):
        return settle_margin(margins, variances)[0]

    last, converged = solved(np.zeros((5, 4)), added, np.inf, 200, function, force)
    assert converged.all()
    for point, row, offset in zip(
        last.points + last.steps, added, OFFSETS, strict=True
    ):
        y, offset = np.append(np.zeros(60), 1), np.append(offset, 0)
        expected = reference.logistic_fit(np.vstack([A, row]), y, offset=offset)
        assert_allclose(point, expected, atol=1e-5)


def test_too_few_iterations_are_no_convergence():
    assert not solved(np.full((5, 4), 9.0), np.zeros((5, 4)), 1, max_iter=1)[1].any()
