from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from sklearn_imbalance_logit._data.threads import count_workers, serial_blas


def default_threads():
    with serial_blas() as allowed:
        return count_workers(None, allowed)


def test_the_default_keeps_to_the_threads_that_blas_is_allowed():
    with threadpool_limits(1):
        assert default_threads() == 1


def test_two_joblib_workers_share_the_cores(monkeypatch):
    # joblib defers to this variable where it is set.
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    threads = Parallel(2)(delayed(default_threads)() for _ in range(2))
    assert sum(threads) <= max(cpu_count(), 2)
