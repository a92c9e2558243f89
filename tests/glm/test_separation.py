"""Which rows are separated, against one linear programme over all of them."""

from unittest.mock import Mock

import numpy as np
import pytest
from scipy.optimize import linprog

from benchmarks.data import tokens
from sklearn_imbalance_logit._data.basis import find_basis
from sklearn_imbalance_logit._data.dataset import describe
from sklearn_imbalance_logit._data.rows import LocalRows, cut
from sklearn_imbalance_logit._glm import cone
from sklearn_imbalance_logit._glm.losses import LogisticLoss
from sklearn_imbalance_logit._glm.newton import Control
from sklearn_imbalance_logit._glm.separation import find_separation
from tests import reference, samples


def dataset(X, y):
    counts = np.bincount(y, minlength=2)
    return describe(LocalRows(cut(X, y == 1)), counts, 1.0 * counts)


def lattice(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(10, 60)
    X = 1.0 * rng.integers(-1, 2, size=(n_rows, rng.integers(2, 7)))
    return X, 1 * (np.arange(n_rows) < rng.integers(1, 6))


def separable(X, y):
    signed = reference.design(X) * (2 * y - 1)[:, None]
    n_rows, width = signed.shape
    bounds = [(None, None)] * width + [(0, 1)] * n_rows
    costs = np.append(np.zeros(width), -np.ones(n_rows))
    answer = linprog(
        costs, np.hstack([-signed, np.eye(n_rows)]), np.zeros(n_rows), bounds=bounds
    )
    return answer.x[width:] > 0.5


@pytest.mark.parametrize("seed", range(60))
def test_exactly_the_separable_rows_are_set_aside(seed):
    X, y = lattice(seed)
    data, expected = dataset(X, y), separable(X, y)
    basis = find_basis(data, data.candidates)
    found = find_separation(basis.data, LogisticLoss(), basis.kept, Control(1e-8, 100))
    assert (found.fit is None) == expected.all()
    directions = data.rows.coordinates.raw(found.recession_directions)
    moved = np.abs(reference.design(X) @ directions).sum(axis=1) > 1e-8
    assert (moved == expected).all()


def direction_of(X, y):
    constraints = cone.Constraints(LogisticLoss(), np.ones(X.shape[1]))
    span = np.eye(X.shape[1] + 1)
    return cone.separating_direction(LocalRows(cut(X, y == 1)), constraints, span)


@pytest.mark.parametrize("seed", range(20))
def test_the_cone_has_a_direction_just_when_a_row_is_separable(seed):
    X, y = lattice(seed)
    direction = direction_of(X, y)
    assert (direction is not None) == separable(X, y).any()
    if direction is not None:
        margins = reference.design(X) @ direction * (2 * y - 1)
        assert margins.min() > -1e-8
        assert margins.max() > 1e-6


def test_a_failed_search_is_no_answer(monkeypatch):
    monkeypatch.setattr(cone, "nnls", Mock(side_effect=RuntimeError))
    with pytest.raises(cone.UndecidedError):
        direction_of(*samples.separated())


def test_the_cone_has_a_direction_among_hundreds_of_tied_counts():
    X, y = tokens(5000, 20, 300, 0.05)
    direction = direction_of(X, y)
    margins = (X @ direction[1:] + direction[0]) * (2 * y - 1)
    assert margins.min() > -1e-7
    assert margins.max() > 1e-3


def test_a_wrong_projection_is_no_answer(monkeypatch):
    monkeypatch.setattr(cone, "nnls", lambda A, b, maxiter: [np.zeros(A.shape[1])])
    with pytest.raises(cone.UndecidedError):
        direction_of(*samples.gaussian())
