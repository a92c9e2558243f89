import io
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

import sklearn_imbalance_logit as package
from sklearn_imbalance_logit._base.state import FORMAT_VERSION
from sklearn_imbalance_logit.exceptions import ModelFormatError
from tests import samples

from .models import SAVED, build, build_meta, outputs

MODELS = build() | {"meta": build_meta()}
# Format 1 kept no profiles. tests/owen/test_migration.py checks what it gives instead.
BY_TODAYS_RULE = ("conf_int", "p_value", "predict_proba_interval")


def through_pickle(model, path):
    return pickle.loads(pickle.dumps(model))


def through_memory_map(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


def through_skops(model, path):
    name = f"{type(model).__module__}.{type(model).__name__}"
    return skops.io.loads(skops.io.dumps(model), trusted=[name])


@pytest.mark.parametrize("trip", [through_pickle, through_memory_map, through_skops])
@pytest.mark.parametrize("name", MODELS)
def test_a_round_trip_is_exact(name, trip, tmp_path):
    model, X = MODELS[name]
    loaded = outputs(trip(model, tmp_path / "model"), X)
    for method, expected in outputs(model, X).items():
        assert_array_equal(loaded[method], expected)


@pytest.mark.parametrize("name", MODELS)
def test_a_pickle_names_nothing_private(name):
    class Checker(pickle.Unpickler):
        def find_class(self, module, name):
            if module.partition(".")[0] != "numpy":
                assert name in (*package.__all__, "LogisticRegression")
                assert not module.startswith("sklearn_imbalance_logit.")
            return super().find_class(module, name)

    model = MODELS[name][0]
    assert type(Checker(io.BytesIO(pickle.dumps(model))).load()) is type(model)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.pkl")), ids=lambda p: p.stem)
def test_released_models_still_open(path):
    model, X, expected = pickle.loads(path.read_bytes())
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    for method, result in outputs(model, X).items():
        if path.parent.name == "format_1" and method in BY_TODAYS_RULE:
            continue
        if result.dtype.kind == "f":
            assert_allclose(result, expected[method], rtol=2e-4, atol=1e-12)
        else:
            assert_array_equal(result, expected[method])


def test_every_format_has_its_saved_models():
    for version in range(1, FORMAT_VERSION + 1):
        assert any((SAVED / f"format_{version}").glob("*.pkl"))


def test_a_newer_format_is_refused(Classifier):
    state = Classifier().__getstate__() | {"_format_version": FORMAT_VERSION + 1}
    with pytest.raises(ModelFormatError, match="Upgrade"):
        Classifier().__setstate__(state)


@samples.any_regime
def test_the_owen_model_does_not_grow_with_its_rows():
    small, large = (
        len(pickle.dumps(package.OwenLimitLogisticRegression().fit(X, y)))
        for X, y in (samples.gaussian(2000, 300), samples.gaussian(200_000, 3000))
    )
    # Only the number of nodes in its profiles may differ.
    assert large < 1.1 * small


def test_minimax_keeps_one_copy_of_its_own():
    X, y = samples.gaussian(50_000, 300, 10)
    model, queries = package.SampleMinimaxClassifier().fit(X, y), 5 * X[:10]
    expected = model.predict_proba(queries)
    assert X.nbytes < len(pickle.dumps(model)) < 1.2 * X.nbytes
    X[:], y[:] = np.nan, 0
    assert_array_equal(model.predict_proba(queries), expected)
