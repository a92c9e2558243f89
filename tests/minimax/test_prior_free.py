"""SMP without a penalty, where the training rows can be separated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit

from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax

from .. import reference
from ..samples import gaussian, one_hot, separated, with_empty_level


def by_definition(X, y, query):
    """Find the strictly separable rows by one linear programme, and fit the rest."""
    rows, own = reference.design(np.vstack([X, query])), []
    for label in (0, 1):
        labels = np.append(y, label)
        signed, (n, d) = rows * (2 * labels - 1)[:, None], rows.shape
        slack = linprog(
            np.append(np.zeros(d), -np.ones(n)),
            A_ub=sparse.hstack([sparse.csr_array(-signed), sparse.eye_array(n)]),
            b_ub=np.zeros(n),
            bounds=[(None, None)] * d + [(0, 1)] * n,
        ).x[d:]
        rest = slack < 0.5
        if rest[-1]:
            _, values, axes = np.linalg.svd(rows[rest], full_matrices=False)
            reduced = signed[rest] @ axes[values > 1e-9 * values[0]].T
            theta = reference.logistic_fit(reduced, np.ones(len(reduced)))
        own.append(expit(reduced[-1] @ theta) if rest[-1] else 1)
    return own[1] / sum(own)


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (
            [-2, -1, 1, 2],
            [0, 0, 1, 1],
            {0: 0.5, 0.9: 0.5, 1: 2 / 3, 1.5: 0.745576, 3: 0.748122, 100: 0.507834},
        ),
        ([-1, 0, 0, 0, 1], [0, 1, 1, 0, 1], {0: 0.6, 0.5: 0.745832}),
    ],
)
def test_known_values(x, y, expected):
    model = Minimax(C=np.inf, tol=1e-7).fit(np.c_[x], y)
    probability = model.predict_proba(np.c_[list(expected)])[:, 1]
    assert_allclose(probability, list(expected.values()), atol=1e-6)


def lattice(seed):
    """Return a few rows on a grid: full of ties, faces and redundant columns."""
    rng = np.random.default_rng(seed)
    X = 1.0 * rng.integers(-1, 2, size=(14, 3))
    y = X @ [1, 1, 0] + (seed % 3) * rng.integers(-1, 2, size=14) / 2 > 0.2
    return np.column_stack([X, X[:, 0] - X[:, 2]]), y.astype(int)


def levels():
    X, y = gaussian(120, 20, 1)
    level = np.arange(120) % 3
    level[np.flatnonzero(y == 0)[:7]], level[np.flatnonzero(y)[:2]] = 3, 4
    return np.column_stack([X, one_hot(level)]), y


CASES = {
    "overlapping": gaussian(80, 20),
    "complete": separated(60),
    "empty level": with_empty_level(150, 30),
    "levels": levels(),
    "wide": gaussian(6, 2, 9),
    **{f"lattice {seed}": lattice(seed) for seed in range(6)},
}


def queries_for(X):
    rng = np.random.default_rng(0)
    own = X[np.append(np.arange(3), X.argmax(axis=0)[-2:])]
    return np.vstack(
        [own, (own + own[::-1]) / 2, 2 * own - X[-1], rng.normal(size=(2, X.shape[1]))]
    )


@pytest.mark.parametrize("name", CASES)
def test_definition(name):
    X, y = CASES[name]
    queries = queries_for(X)
    expected = [by_definition(X, y, query) for query in queries]
    for layout in (np.asarray, sparse.csr_array):
        model = Minimax(C=np.inf, tol=1e-6).fit(layout(X), y)
        probability = model.predict_proba(layout(queries))
        assert_allclose(probability[:, 1], expected, atol=1e-6)
        assert probability.min() > 0


@pytest.mark.parametrize("name", CASES)
def test_affine_maps_change_nothing(name):
    X, y = CASES[name]
    rng, width, queries = np.random.default_rng(1), X.shape[1], queries_for(X)
    matrix = rng.normal(size=(width, width)) * 10.0 ** rng.integers(-3, 4, width)
    shift = 10 * rng.normal(size=width) @ matrix
    plain, mapped = (
        Minimax(C=np.inf).fit(X, y),
        Minimax(C=np.inf).fit(X @ matrix + shift, y),
    )
    assert_allclose(
        mapped.decision_function(queries @ matrix + shift),
        plain.decision_function(queries),
        atol=2e-4,
    )


def test_without_an_intercept():
    X, y = CASES["complete"]
    queries, design = queries_for(X), reference.design
    model = Minimax(C=np.inf, fit_intercept=False).fit(design(X), y)
    expected = [by_definition(X, y, query) for query in queries]
    assert_allclose(model.predict_proba(design(queries))[:, 1], expected, atol=1e-4)


def test_an_empty_level_costs_no_programme_per_row(monkeypatch):
    from sklearn_imbalance_logit._minimax.logistic import recession_cone

    X, y = with_empty_level(4000)
    model, calls = Minimax(C=np.inf).fit(X, y), []
    solve = recession_cone.smallest_face
    monkeypatch.setattr(
        recession_cone, "smallest_face", lambda *a: calls.append(a) or solve(*a)
    )
    assert np.isfinite(model.decision_function(X[:400])).all()
    assert len(calls) <= 2 < X[:400, 2].sum()
