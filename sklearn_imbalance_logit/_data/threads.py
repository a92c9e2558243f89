"""Share the cores between our own threads and BLAS."""

import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_callers = 0
_allowances: list[int] = []


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number that it was allowed before.

    The setting belongs to the whole process, so overlapping callers are counted
    and only the last one to leave restores it.
    """
    global _callers, _allowances
    with _lock:
        if _callers == 0:
            _allowances = [library.get_num_threads() for library in _libraries()]
            for library in _libraries():
                library.set_num_threads(1)
        _callers += 1
    try:
        yield min(_allowances, default=1)
    finally:
        with _lock:
            _callers -= 1
            if _callers == 0:
                for library, threads in zip(_libraries(), _allowances, strict=True):
                    library.set_num_threads(threads)


def count_workers(n_jobs: int | None, blas_threads: int) -> int:
    """Resolve ``n_jobs``, where None takes over the threads that BLAS gave up.

    joblib lowers BLAS's allowance in its workers, so nested use stays within the cores.
    """
    if n_jobs is None:
        return max(effective_n_jobs(None), blas_threads)
    return effective_n_jobs(n_jobs)


@contextmanager
def block_threads(n_jobs: int | None) -> Iterator[Executor | None]:
    """Lend threads for passes over row blocks, or None if there would be only one.

    A pass can take under a millisecond, which is less than joblib takes to poll.
    """
    with serial_blas() as blas_threads:
        workers = count_workers(n_jobs, blas_threads)
        with ThreadPoolExecutor(workers) as threads:
            yield threads if workers > 1 else None
