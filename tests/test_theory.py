"""The closed forms against simulation and plain linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial import Delaunay
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier, theory

from . import reference
from .samples import fit_quietly, gaussian, one_hot, separated


def test_gaussian_limit_is_what_a_large_sample_gives():
    mean, cov, event = [1, 2], [[2, 0.5], [0.5, 1]], [1.5, 2.6]
    X = np.random.default_rng(0).multivariate_normal(mean, cov, 400_000)
    model = Owen(regime="limit").fit(
        np.vstack([X, event]), np.arange(400_001) == 400_000
    )
    slope, covariance = theory.gaussian_limit(mean, cov, event)
    assert_allclose(model.coef_[0], slope, atol=0.01)
    assert_allclose(400_000 * model.covariance("conditional"), covariance, rtol=0.04)
    needed = theory.required_majority_size(covariance, 0.01)
    assert needed == np.ceil(1.959964**2 * covariance[1, 1] / 1e-4)
    assert theory.required_majority_size(model, 0.01) == pytest.approx(needed, rel=0.04)


def test_required_size_reads_a_pipeline_and_refuses_a_finite_fit():
    X, y = gaussian()
    pipeline = make_pipeline(StandardScaler(), Owen()).fit(X, y)
    width = 1.959964 * np.sqrt(pipeline[-1].covariance("conditional").diagonal())
    assert theory.required_majority_size(pipeline, width / 2) == pytest.approx(
        4 * 1940, abs=1
    )
    with pytest.raises(ValueError, match="did not find a limit"):
        theory.required_majority_size(fit_quietly(Owen(), *separated()), 0.1)


@pytest.mark.parametrize("seed", range(3))
def test_surrounds_agrees_with_a_triangulation(seed):
    rng = np.random.default_rng(seed)
    X, points = rng.normal(size=(25, 3)), rng.normal(size=(25, 3)) * 0.8
    expected = Delaunay(X).find_simplex(points) >= 0
    assert [theory.surrounds(X, point) for point in points] == list(expected)
    assert not theory.surrounds(X, X[X[:, 0].argmax()])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_surrounds_within_a_flat_span(layout):
    X = layout(one_hot(np.arange(9) % 3))
    assert theory.surrounds(X, [0.2, 0.3, 0.5])
    assert not theory.surrounds(X, [0, 0.5, 0.5])
    assert not theory.surrounds(X, [0.2, 0.3, 0.4])


def test_logistic_risk_bound():
    assert theory.logistic_risk_bound(100, 3, 2, 1.5) == pytest.approx(
        (3 * np.e + 9) / 100
    )


@pytest.mark.parametrize(
    "model", [Owen(), SampleMinimaxClassifier(), LogisticRegression()]
)
def test_effective_dimension_of_a_right_model_is_its_size(model):
    X, y = gaussian(40_000, 1000, 4)
    X = np.column_stack([X, X[:, 0]])
    assert theory.effective_dimension(model.fit(X, y), X, y) == pytest.approx(
        5, rel=0.08
    )


def test_effective_dimension_grows_with_noise_at_high_leverage():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2))
    y = rng.normal(size=500) * (X**2).sum(axis=1)
    model, rows = LinearRegression().fit(X, y), reference.design(X)
    squares = (y - model.predict(X)) ** 2
    leverage = np.diagonal(rows @ np.linalg.pinv(rows))
    expected = 500 * leverage @ squares / squares.sum()
    assert theory.effective_dimension(model, X, y) == pytest.approx(expected)
    assert expected > 5
