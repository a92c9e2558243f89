"""Risk differences and ratios, against the intervals of a 2 x 2 table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from tests import samples


def compared(counts, *arguments, **settings):
    model = samples.fit_quietly(Owen(regime="finite"), *samples.two_by_two(*counts))
    return model.compare([[1]], [[0]], *arguments, **settings).to_pandas().iloc[0]


@pytest.mark.parametrize(
    "counts",
    [(0, 100, 20, 1000), (20, 1000, 0, 100), (5, 200, 76, 3800), (30, 900, 12, 800)],
)
def test_a_difference_is_near_newcombes(counts):
    row = compared(counts)
    ends = confint_proportions_2indep(*counts, method="newcomb")
    assert row.estimate == pytest.approx(counts[0] / counts[1] - counts[2] / counts[3])
    assert_allclose([row.lower, row.upper], ends, atol=0.12 * np.ptp(ends))
    other = compared(counts, event=0)
    assert_allclose([other.lower, other.upper], [-row.upper, -row.lower], rtol=1e-6)


@pytest.mark.parametrize("counts", [(0, 400, 20, 1000), (2, 40, 8, 4000)])
@pytest.mark.parametrize(("scale", "null"), [("difference", 0), ("ratio", 1)])
def test_the_p_value_is_where_the_interval_meets_no_effect(counts, scale, null):
    row = compared(counts, scale, 1 - compared(counts, scale).p_value)
    assert min(abs(row.lower - null), abs(row.upper - null)) < 1e-3 * (
        row.upper - row.lower
    )


def test_a_true_null_is_seldom_rejected():
    rejected = [compared((a, 200, 76, 3800)).p_value < 0.05 for a in range(20)]
    assert stats.binom.pmf(range(20), 200, 0.02) @ rejected < 0.05


def test_an_empty_cell_bounds_a_ratio_from_above():
    row = compared((0, 100, 20, 1000), "ratio")
    assert (row.estimate, row.lower, row.status) == (0, 0, "diverging")
    assert row.upper == pytest.approx(3 / 100 / 0.02, rel=0.1)


def test_a_small_change_has_a_small_interval():
    X, y = samples.gaussian(2000, 30)
    model = Owen(regime="finite").fit(X, y)
    row = model.compare(X + np.array([1e-3, 0, 0]), X).to_pandas().iloc[0]
    assert row.upper - row.lower == pytest.approx(2 * 1.96 * row.std_error, rel=0.15)
    assert "log scale" in model.compare(X + 1, X, "ratio").header["Std err"]
