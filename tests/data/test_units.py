"""The units in which a prior measures each column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_imbalance_logit._data import units

from ..glm.ridge_fits import dataset
from ..samples import gaussian, mixed


def awkward_columns():
    X, y = mixed(0, 600)
    rng = np.random.default_rng(0)
    counts, halves = rng.poisson(0.1, 600), np.arange(600) % 2
    even = np.arange(600) % 4 * 3.0 + 1e5 * (np.arange(600) < 8)
    return np.column_stack([X, counts, halves, even, np.full(600, 5), 0 * y]), y


def test_each_kind_of_column_has_its_documented_unit():
    X, y = gaussian(1000, 50, 1)
    marks = np.arange(1000) < 7
    words = np.where(marks, np.linspace(0.2, 0.8, 1000), 0)
    X = np.column_stack([X, 3 + 5 * marks, np.arange(1000) % 2, words, np.ones(1000)])
    expected = [2 * X[:, 0].std(), 5, 1, np.sqrt(np.mean(words[marks] ** 2)), 0]
    assert_allclose(dataset(X, y).units.tame, expected)


@pytest.mark.parametrize(
    "sentinels", [[999999], [-999] * 200, [1e3, 1e6, -1e9, 1e12, 1e12]], ids=len
)
def test_sentinels_do_not_count(sentinels):
    X, y = gaussian(1000, 100, 1)
    X = np.column_stack([X, np.arange(1000) % 2])
    X[: len(sentinels)] = np.array(sentinels)[:, None]
    expected = 2 * X[len(sentinels) :].std(axis=0)
    assert_allclose(dataset(X, y).units.tame, expected, rtol=1e-3)


def test_a_heavy_tail_does_not_inflate_the_unit():
    X = np.random.default_rng(0).standard_cauchy((20_000, 5))
    found = dataset(X, np.arange(20_000) % 50 == 0).units.tame
    # A Cauchy law cut at c has the variance c / arctan(c) - 1, and c is about 14.8.
    assert_allclose(found, 2 * np.sqrt(14.8 / np.arctan(14.8) - 1), rtol=0.05)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_units_follow_the_columns_and_nothing_else(storage):
    X, y = awkward_columns()
    rng = np.random.default_rng(1)
    weight, order = rng.integers(4, size=600), rng.permutation(600)
    expected = dataset(X.repeat(weight, 0), y.repeat(weight)).units.tame
    scale = 2.0 ** rng.integers(-20, 20, X.shape[1]) * rng.choice([-1, 1], X.shape[1])
    X = (X + 100 * (np.arange(X.shape[1]) % 3 == 1)) * scale
    data = dataset(storage(X[order]), y[order], 0.1 * weight[order], n_blocks=5)
    assert_allclose(data.units.tame, expected * np.abs(scale), rtol=1e-9)


def test_fences_from_some_rows_leave_light_tails_exact(monkeypatch):
    monkeypatch.setattr(units, "_SORTED_VALUES", 500)
    X, y = gaussian(3000, 60, 2)
    X = np.column_stack([X, np.arange(3000) == 7])
    X[1, 0] = 1e9
    expected = [2 * np.delete(X[:, 0], 1).std(), 2 * X[:, 1].std(), 1]
    assert_allclose(dataset(X, y, n_blocks=3).units.tame, expected)
