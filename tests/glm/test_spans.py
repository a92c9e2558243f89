import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_imbalance_logit._glm.refits.spans import Spans


def test_coordinates_keep_every_product_and_lift_back():
    vectors = np.random.default_rng(0).normal(size=(20, 3, 50))
    # Nothing, a repeat, and a repeat but for the last digits.
    vectors[2], vectors[5] = 0, vectors[1]
    vectors[7] = vectors[6] + 1e-13 * vectors[7]
    spans = Spans(3, 50, 20, np.float64)
    lowered = np.array([spans.lower(each) for each in vectors])
    products = "ikj,lkj->kil"
    assert_allclose(
        np.einsum(products, lowered, lowered),
        np.einsum(products, vectors, vectors),
        atol=1e-9,
    )
    spans.keep(np.array([2, 0]))
    for whole, coordinates in zip(vectors, lowered, strict=True):
        assert_allclose(spans.lift(coordinates[[2, 0]]), whole[[2, 0]], atol=1e-12)


@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-14), (np.float32, 5e-6)])
def test_the_basis_stays_orthogonal_when_each_vector_adds_little(dtype, atol):
    rng, spans = np.random.default_rng(0), Spans(1, 200, 60, dtype)
    vector = np.zeros((1, 200))
    for _ in range(60):
        vector = vector + 0.01 * rng.normal(size=200) * np.linalg.norm(vector) / 14
        vector[0, 0] += not vector.any()
        spans.lower(vector)
    basis = spans.bases[0][:60]
    assert_allclose(basis @ basis.T, np.eye(60), atol=atol)
