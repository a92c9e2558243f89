"""Owen models of format 1, whose files hold the intervals that they first gave."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.base.models import SAVED

PATHS = sorted((SAVED / "format_1").glob("owen*.pkl"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_bounds_are_kept_and_other_intervals_are_walds(path):
    model, X, expected = pickle.loads(path.read_bytes())
    model = pickle.loads(pickle.dumps(model))
    table, ends = model.summary().columns, model.conf_int()
    diverging = table["status"][1:] == "diverging"
    assert_allclose(ends[diverging], expected["conf_int"][diverging], 1e-9)
    regular = ~diverging & (table["status"][1:] != "aliased")
    errors = table["std_error"][1:][regular]
    assert_allclose(
        ends[regular],
        model.coef_.T[regular] + 1.959964 * np.outer(errors, [-1, 1]),
        1e-6,
    )
    assert (
        errors >= np.sqrt(model.covariance("model").diagonal())[regular] - 1e-12
    ).all()
    assert_allclose(errors, np.sqrt(expected["covariance"].diagonal())[regular], 0.5)
    low, high = model.predict_proba_interval(X).T
    assert (
        (low <= expected["predict_proba"][:, 1])
        & (expected["predict_proba"][:, 1] <= high)
    ).all()
    assert_allclose(table["estimate"], np.append(model.intercept_, model.coef_))
    assert len(model.marginal_effects(X).terms) == X.shape[1]
    assert (model.offset, model.firth, model.intervals) == (None, False, True)
    assert model.warm_start is False
