"""A block's sums, in each layout, against the design matrix written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_imbalance_logit._data.blocks import Block
from sklearn_imbalance_logit._data.coordinates import RAW
from tests import reference

LAYOUTS = {
    "rows": Block,
    "kept": lambda X: Block(X).opened(RAW, keep=True),
    "part of a frame": lambda X: Block(np.asfortranarray(np.vstack([X, X]))[: len(X)]),
    "sparse": lambda X: Block(sparse.csr_array(X)),
}


@pytest.mark.parametrize("n_rows", [0, 7, 1003])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sums_do_not_depend_on_the_layout(layout, n_rows):
    rng = np.random.default_rng(0)
    X, thetas = rng.normal(size=(n_rows, 4)), rng.normal(size=(5, 3))
    block, A, factor = LAYOUTS[layout](X), reference.design(X), rng.random(n_rows)
    assert_allclose(block.scores(thetas), A @ thetas)
    assert_allclose(block.transposed_scores(thetas), (A @ thetas).T)
    assert_allclose(block.moments(factor), factor @ A)
    assert_allclose(block.gram(factor), A.T * factor @ A)
