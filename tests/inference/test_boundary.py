"""How far the deviance may rise at a diverging term's bound."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from tests import samples


def test_terms_that_separate_only_together_have_no_bound_and_no_p_value():
    rng, seen = np.random.default_rng(0), 0
    while seen < 5:
        X = rng.normal(size=(120, 8))
        scores = X @ np.full(8, 3.0) - 8
        y = rng.logistic(size=120) < scores
        tied = np.abs(scores).argmin()
        for rows in ((X, y), (np.vstack([X, X[tied]]), np.append(y, ~y[tied]))):
            table = samples.fit_quietly(Owen(), *rows).summary().to_pandas()
            table = table[table["status"] == "diverging"]
            assert np.isinf(table[["lower", "upper"]]).all(axis=None)
            assert table["p_value"].isna().all()
        seen += len(table) > 0


@pytest.mark.parametrize("coding", [(0, 1), (-0.3, 2.5), (1, 0)])
def test_many_pure_levels_keep_the_rule_of_three(coding):
    level = np.repeat(np.arange(41), [200] + [10] * 40)
    y = np.where(level == 0, np.arange(600) < 20, level > 30)
    X = np.where(level[:, None] == np.arange(1, 41), coding[1], coding[0])
    model = samples.fit_quietly(Owen(regime="finite"), X, y)
    assert np.isfinite(model.conf_int()).sum() == 40
    assert_allclose(model.conf_int(), model.conf_int(kind="model"))


def test_factors_that_separate_together_keep_their_bounds_wide():
    rng, missed = np.random.default_rng(3), []
    X = np.hstack([samples.one_hot(rng.integers(5, size=400))[:, 1:] for _ in range(5)])
    truth = 3 * rng.normal(size=X.shape[1])
    scores = X @ truth - np.quantile(X @ truth, 0.93)
    for _ in range(45):
        y = rng.logistic(size=400) < scores
        model = samples.fit_quietly(Owen(), X, y)
        ends = model.conf_int()
        bounded = np.isfinite(ends).sum(axis=1) == 1
        if model.log_likelihood_ < 0:
            missed.extend(((truth < ends[:, 0]) | (ends[:, 1] < truth))[bounded])
    assert len(missed) > 100
    assert np.mean(missed) < 0.08


def test_one_odd_row_leaves_the_rule_of_three_alone():
    X, y = samples.gaussian(80, 18, 2, distance=1.5)
    X[np.flatnonzero(y)[0]] = -3
    level = np.repeat([0, 1], [80, 13])
    X, y = np.vstack([X, X[-13:]]), np.append(y, np.ones(13))
    model = samples.fit_quietly(Owen(), np.column_stack([level, X]), y)
    assert_allclose(model.conf_int()[0], model.conf_int(kind="model")[0])
    assert np.ptp(model.conf_int()[1]) > 1.2 * np.ptp(model.conf_int(kind="model")[1])
