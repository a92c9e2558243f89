"""Seeded data for the tests."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from sklearn_imbalance_logit.exceptions import RegimeWarning


def gaussian(n_rows=2000, n_events=60, n_columns=3, seed=0, distance=1.0):
    """Return shuffled normal rows, with the events' mean at ``distance``."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) < n_events).astype(int)
    X = rng.normal(size=(n_rows, n_columns))
    return X + y[:, None] * distance / np.sqrt(n_columns), y


def one_hot(levels, n_levels=None):
    return 1.0 * (levels[:, None] == np.arange(n_levels or levels.max() + 1))


def two_by_two(exposed_events, exposed, other_events, others):
    counts = [
        exposed_events,
        exposed - exposed_events,
        other_events,
        others - other_events,
    ]
    return np.repeat([1.0, 1, 0, 0], counts)[:, None], np.repeat([1, 0, 1, 0], counts)


def with_empty_level(n_rows=2000, n_events=60, seed=0):
    """Return two normal columns, and a third that marks 5% of the majority alone."""
    X, y = gaussian(n_rows, n_events, 2, seed)
    level = (np.random.default_rng(seed + 1).random(n_rows) < 0.05) & (y == 0)
    return np.column_stack([X, level]), y


def separated(n_rows=200, n_events=12, seed=0):
    X, y = gaussian(n_rows, n_events, 2, seed)
    X[:, 0] = np.where(y, 1, -1) * (0.5 + np.abs(X[:, 0]))
    return X, y


def mixed(seed, n_rows=3000):
    """Return columns of random kinds: normal, heavy-tailed, skewed, small levels."""
    rng = np.random.default_rng(seed)
    kinds = [
        lambda: rng.normal(size=n_rows),
        lambda: rng.standard_t(2, size=n_rows),
        lambda: rng.lognormal(size=n_rows),
        lambda: 1.0 * (rng.random(n_rows) < 10 / n_rows),
        lambda: 1.0 * (rng.random(n_rows) < 0.3),
    ]
    X = np.column_stack([kinds[k]() for k in [0, *rng.integers(5, size=5)]])
    scores = np.tanh(X) @ rng.normal(size=6) / 2 + X[:, 0] / 2 - rng.uniform(3, 4.5)
    return X, (rng.random(n_rows) < expit(scores)).astype(int)


def fit_quietly(model, *arguments, **keywords):
    """Fit where a change of regime is expected, but is not what is being tested."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RegimeWarning)
        return model.fit(*arguments, **keywords)


# For a test in which a change of regime is expected, but is not what is being tested.
any_regime = pytest.mark.filterwarnings(
    "ignore::sklearn_imbalance_logit.exceptions.RegimeWarning"
)


def patients(n_rows=3000, seed=0):
    """Return a raw frame with a factor, a flag and a bent number, and its labels."""
    rng = np.random.default_rng(seed)
    site = rng.choice(4, n_rows, p=[0.4, 0.3, 0.2, 0.1])
    treated, age = rng.integers(2, size=n_rows), rng.uniform(20, 90, n_rows)
    scores = (
        np.array([-3.5, -2.7, -3.2, -2.3])[site] - treated / 2 + ((age - 45) / 35) ** 2
    )
    frame = pd.DataFrame(
        {"site": np.array(list("abcd"))[site], "treated": treated, "age": age}
    )
    return frame, 1 * (rng.logistic(size=n_rows) < scores)
