import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_imbalance_logit._linalg.rank import (
    independent,
    null_components,
    null_vectors,
)


def planted(seed):
    """Return columns in wild units, and those that combine no earlier ones."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 12))
    redundant = np.sort(rng.choice(np.arange(1, 12), rng.integers(1, 6), replace=False))
    for column in redundant:
        X[:, column] = X[:, :column] @ rng.integers(-1, 2, column)
    return X * 10.0 ** rng.integers(-6, 7, 12), np.setdiff1d(np.arange(12), redundant)


@pytest.mark.parametrize("seed", range(10))
def test_later_columns_give_way_and_their_null_vectors_find_new_rows(seed):
    X, expected = planted(seed)
    gram, everyone = X.T @ X, np.arange(12)
    assert list(independent(gram, everyone)) == list(expected)
    assert len(independent(gram, everyone[::-1])) == len(expected)
    dropped = np.setdiff1d(everyone, expected)
    null = null_vectors(gram, expected, dropped)
    assert_allclose(null[dropped], np.eye(len(dropped)))
    assert not null_components(X, null).any()
    X[:, dropped[0]] += 1e-3 * (X[:, dropped[0]].std() or 1)
    assert null_components(X, null)[:, 0].all()


def test_a_floor_drops_what_is_small_in_itself():
    gram = np.diag([1.0, 1e-8, 1e-8])
    assert list(independent(gram, np.arange(3), floor=np.array([0, 1e-7, 1e-9]))) == [
        0,
        2,
    ]
