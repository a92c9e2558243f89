import _thread
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info

from benchmarks.report import peak_bytes
from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax
from sklearn_imbalance_logit._minimax.logistic import scoring
from sklearn_imbalance_logit.exceptions import SizeLimitError
from tests import samples


def test_many_threads_get_the_same_answer_and_change_nothing(Classifier):
    X, y = samples.gaussian()
    model, pools = Classifier().fit(X, y), threadpool_info()
    saved, expected = pickle.dumps(model), model.predict_proba(X[:700])
    with ThreadPoolExecutor(8) as threads:
        for result in threads.map(model.predict_proba, [X[:700]] * 16):
            assert_array_equal(result, expected)
    assert pickle.dumps(model) == saved
    assert threadpool_info() == pools


def test_a_failed_fit_leaves_the_model_as_it_was(Classifier, monkeypatch):
    X, y = samples.gaussian()
    fresh, fitted = Classifier(), Classifier().fit(X, y)
    expected = fitted.predict_proba(X[:5])

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Classifier, "_prevalence_shift", interrupt)
    for model in (fresh, fitted):
        with pytest.raises(ValueError, match="class"):
            model.fit(X[:, :2], 0 * y)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X[:, :2], y + 5)
    assert_array_equal(fitted.predict_proba(X[:5]), expected)
    assert list(fitted.classes_) == [0, 1]
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@pytest.fixture
def _interruptible():
    """Listen for Ctrl-C, which a background job ignores."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_interruptible")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_abandons_the_remaining_batches(n_jobs, monkeypatch):
    X, y = samples.gaussian()
    model, started, refit_rows = (
        Minimax(n_jobs=n_jobs).fit(X, y),
        [],
        scoring.refit_rows,
    )
    first = threading.Lock()

    def spy(*arguments):
        started.append(arguments[-1])
        if first.acquire(blocking=False):
            _thread.interrupt_main()
        return refit_rows(*arguments)

    monkeypatch.setattr(scoring, "refit_rows", spy)
    with pytest.raises(KeyboardInterrupt):
        model.predict_proba(np.tile(X, (200, 1)))
    assert len(started) < 20
    assert started[0]()


def test_progress_is_shown_only_when_asked_for(Classifier, capsys):
    X, y = samples.gaussian()
    Classifier().fit(X, y).predict_proba(X)
    assert capsys.readouterr() == ("", "")
    model = Classifier(verbose=1).fit(X, y)
    assert "s left" in capsys.readouterr().out
    model.predict_proba(X)
    assert ("2,000 of 2,000 rows" in capsys.readouterr().out) == (Classifier is Minimax)


def test_scoring_stays_within_working_memory():
    X, y = samples.gaussian(100_000, 3000, 6)
    minimax, owen = Minimax().fit(X, y), Owen().fit(X, y)
    # Beyond the working memory, a call holds its result and one temporary like it.
    room = 16 * 2**20 + 2 * 16 * len(X)
    with config_context(working_memory=16):
        assert peak_bytes(partial(minimax.predict_proba, X)) < room
        assert peak_bytes(partial(owen.predict_proba_interval, X)) < room


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_memory_map_is_read_in_blocks(tmp_path, dtype):
    X, y = samples.gaussian(400_000, 500, 30)
    np.save(tmp_path / "X.npy", X.astype(dtype))
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), Owen(n_jobs=2)
    assert peak_bytes(partial(model.fit, mapped, y)) < mapped.nbytes / 4
    expected = Owen().fit(np.array(mapped, dtype=float), y)
    assert_allclose(model.conf_int(), expected.conf_int(), atol=1e-7)


def test_sizes_past_the_limits_are_refused_before_any_work():
    y = np.arange(4) % 2
    too_many = np.broadcast_to(np.float32(1), (2_000_001, 1000))
    for model, X, labels, advice in (
        (Owen(), sparse.csr_array((4, 2**23 + 1)), y, "Hash the features"),
        (Minimax(), too_many, np.arange(len(too_many)) % 2, "Down-sample"),
        (Minimax(C=np.inf), np.ones((4, 2501)), y, "finite C"),
    ):
        with pytest.raises(SizeLimitError, match=advice):
            model.fit(X, labels)


def test_no_extra_is_imported():
    # scikit-learn itself imports pandas where it is installed.
    code = (
        "import sys, sklearn_imbalance_logit, sklearn_imbalance_logit.plot;"
        "extras = {'dask', 'distributed', 'skl2onnx', 'onnx', 'matplotlib', 'skops'};"
        "print(sorted(extras & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
