"""Seeded properties: changes of the data that must not change the answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen

from .samples import fit_quietly, mixed

pytestmark = pytest.mark.parametrize("seed", range(8))


@pytest.fixture
def data(seed):
    """Sizes that between them reach every regime, and the subsampled start."""
    return mixed(seed, [150, 600, 3000, 20_000][seed % 4])


def assert_alike(first, second, X, other_X=None, sign=1):
    X, other_X = X[:40], (X if other_X is None else other_X)[:40]
    owen = isinstance(first, Owen)
    assert_allclose(
        first.decision_function(X),
        sign * second.decision_function(other_X),
        atol=1e-6 if owen else 2e-4,
    )
    if owen:
        assert first.regime_ == second.regime_
        intervals = second.predict_proba_interval(other_X)
        intervals = intervals if sign > 0 else 1 - intervals[:, ::-1]
        assert_allclose(first.predict_proba_interval(X), intervals, 1e-4, 1e-12)
        p_values = (model.summary().columns["p_value"][1:] for model in (first, second))
        assert_allclose(*p_values, 1e-2, 1e-12)


def test_units(data, seed):
    X, y = data
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.integers(-8, 9, X.shape[1])
    moved = (X + rng.choice([0, 5, -1000], X.shape[1])) * scale
    first, second = fit_quietly(Owen(), X, y), fit_quietly(Owen(), moved, y)
    assert_alike(first, second, X, moved)
    assert_allclose(second.conf_int() * scale[:, None], first.conf_int(), 1e-3, 1e-6)


def test_row_order(Classifier, data, seed):
    X, y = data
    order = np.random.default_rng(seed).permutation(len(y))
    shuffled = fit_quietly(Classifier(), X[order], y[order])
    assert_alike(fit_quietly(Classifier(), X, y), shuffled, X)


def test_label_swap(Classifier, data):
    X, y = data
    swapped = fit_quietly(Classifier(), X, 1 - y)
    assert_alike(fit_quietly(Classifier(), X, y), swapped, X, sign=-1)


def test_weights_against_repeats(Classifier, data, seed):
    X, y = data
    counts = np.random.default_rng(seed).integers(4, size=len(y)) + y
    repeated = fit_quietly(Classifier(), X.repeat(counts, axis=0), y.repeat(counts))
    told = {"weight_type": "frequency"} if Classifier is Owen else {}
    assert_alike(fit_quietly(Classifier(**told), X, y, counts), repeated, X)


def test_scale_of_sampling_weights(data, seed):
    X, y = data
    weight = np.random.default_rng(seed).lognormal(size=len(y))
    scaled = fit_quietly(Owen(), X, y, weight * 10.0 ** (3 * seed - 12))
    assert_alike(fit_quietly(Owen(), X, y, weight), scaled, X)


def test_dense_against_sparse(Classifier, data):
    X, y = data
    stored = sparse.csr_array(X)
    assert_alike(
        fit_quietly(Classifier(), X, y), fit_quietly(Classifier(), stored, y), X, stored
    )
