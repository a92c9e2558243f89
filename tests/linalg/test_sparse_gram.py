import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_imbalance_logit._linalg.matrices import gram


@pytest.mark.parametrize(
    ("n_rows", "width", "density"),
    [(0, 3, 1), (5, 4, 0), (40, 700, 1), (20_000, 30, 0.3), (30_000, 200, 0.03)],
)
def test_it_is_the_dense_product(n_rows, width, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, width)) * (rng.random((n_rows, width)) < density)
    assert_allclose(gram(sparse.csr_array(X)), X.T @ X, atol=1e-9)
