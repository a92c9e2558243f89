import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_imbalance_logit._glm.refits.descent import Stopping, descend
from tests import reference

RNG = np.random.default_rng(0)
A = RNG.normal(size=(60, 4)) / 3
OFFSETS = RNG.normal(size=(5, 60)) * np.arange(1, 6)[:, None]


def evaluate(index, points, hessians):
    scores = points @ A.T + OFFSETS[index]
    p = expit(scores)
    second = np.einsum("kn,ni,nj->kij", p * (1 - p), A, A) if hessians else None
    return np.logaddexp(0, scores).sum(axis=1), p @ A, second


@pytest.mark.parametrize("period", [1, 4, 1000])
def test_each_function_reaches_its_own_minimum(period):
    minima = descend(evaluate, np.full((5, 4), 9.0), Stopping(1e-12, 0, 200, period))
    expected = [reference.logistic_fit(A, np.zeros(60), offset=o) for o in OFFSETS]
    assert minima.converged.all()
    assert_allclose(minima.points, expected, atol=1e-5)


@pytest.mark.parametrize("period", [1, 1000])
def test_a_constraint_holds_and_its_multiplier_is_the_slope(period):
    normals, stopping = np.tile(np.eye(4)[0], (5, 1)), Stopping(1e-12, 0, 200, period)
    here, there = (
        descend(evaluate, t * normals, stopping, normals) for t in (2, 2.001)
    )
    for point, offset in zip(here.points, OFFSETS, strict=True):
        rest = reference.logistic_fit(
            A[:, 1:], np.zeros(60), offset=offset + 2 * A[:, 0]
        )
        assert_allclose(point, [2, *rest], atol=1e-5)
    assert_allclose(here.multipliers, (there.values - here.values) / 0.001, atol=2e-3)


def test_too_few_iterations_or_too_high_a_start_is_no_convergence():
    starts = np.full((5, 4), 9.0)
    for stopping in (Stopping(1e-12, 0, 1, 1), Stopping(1e-12, 0, 200, 1, ceiling=0)):
        assert not descend(evaluate, starts, stopping).converged.any()
