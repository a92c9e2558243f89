"""BLAS is left as it was found, whatever happens during a call."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_imbalance_logit._data import threads
from sklearn_imbalance_logit._data.threads import block_threads, sharing_cores
from tests import samples


def limits():
    return {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"}


def default_threads():
    with sharing_cores(None) as workers:
        return workers


def elsewhere(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.fixture
def two_threads():
    with threadpool_limits(2, "blas"):
        yield


def test_the_default_keeps_to_the_threads_that_blas_is_allowed():
    with threadpool_limits(1):
        assert default_threads() == 1


def test_two_joblib_workers_share_the_cores(monkeypatch):
    # joblib defers to this variable where it is set.
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    workers = Parallel(2)(delayed(default_threads)() for _ in range(2))
    assert sum(workers) <= max(cpu_count(), 2)


@pytest.mark.usefixtures("two_threads")
def test_another_thread_leaves_blas_alone_and_starts_no_threads():
    def look():
        with block_threads(2) as pool:
            return pool, limits()

    assert elsewhere(look) == (map, elsewhere(limits))


@pytest.mark.usefixtures("two_threads")
def test_overlapping_calls_and_interrupts_leave_no_trace(Classifier):
    X, y = samples.gaussian(3000, 150, 20)
    before = limits()
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(Classifier().fit, X, y) for _ in range(6)]
        Classifier().fit(X, y).predict_proba(X)
        for job in jobs:
            job.result()
    with pytest.raises(KeyboardInterrupt), block_threads(2):
        raise KeyboardInterrupt
    assert limits() == before


def test_the_caller_can_still_limit_blas_from_any_thread(Classifier):
    Classifier().fit(*samples.gaussian())

    def limited():
        with threadpool_limits(1, "blas"):
            return limits()

    assert elsewhere(limited) == {1}


@pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="fork"
)
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_during_a_call_can_make_its_own():
    with sharing_cores(2):
        child = multiprocessing.get_context("fork").Process(target=default_threads)
        child.start()
    child.join(60)
    assert child.exitcode == 0


def test_limits_that_belong_to_each_thread_are_set_in_the_workers(monkeypatch):
    local = threading.local()

    class Limit:
        def __enter__(self):
            local.threads = 1

        def __exit__(self, *error):
            local.threads = 4

    library = SimpleNamespace(
        filepath="blas", get_num_threads=lambda: getattr(local, "threads", 4)
    )
    chosen = SimpleNamespace(limit=lambda limits: Limit())
    blas = SimpleNamespace(lib_controllers=[library], select=lambda filepath: chosen)
    monkeypatch.setattr(threads, "_blas", lambda: blas)
    with block_threads(2) as pool:
        assert list(pool(lambda _: library.get_num_threads(), [0])) == [1]
    assert library.get_num_threads() == 4
