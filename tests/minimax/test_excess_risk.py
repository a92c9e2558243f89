import numpy as np
import pytest

from benchmarks.risk_problems import PROBLEMS, best_hard_risk, hard


@pytest.mark.parametrize("name", PROBLEMS)
def test_simulated_excess_risk_respects_the_bound(name):
    (problem, sizes), rng = PROBLEMS[name], np.random.default_rng(0)
    ours, _, bound = np.mean([problem(sizes[0], rng) for _ in range(60)], axis=0)
    assert ours < bound


def test_on_the_hard_distribution_it_beats_every_logistic_model():
    # The distribution's constants are rounded, which alone moves this by 1.3e-5.
    assert best_hard_risk() == pytest.approx(0.57259, abs=2e-5)
    rng = np.random.default_rng(0)
    ours, plug_in, _ = np.mean([hard(10_000, rng) for _ in range(200)], axis=0)
    assert ours < 0 < plug_in
