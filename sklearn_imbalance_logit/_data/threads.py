"""Share the cores between our own threads and BLAS, and leave BLAS as it was.

Most BLAS builds have one limit for the whole process, so only the main thread lowers
it, and only within a ``with`` block. Called from another thread, we start no threads
beside those of BLAS. A limit is only ever restored to a value above one, so no order of
events leaves it lowered, and nothing here needs a lock or a count of callers.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from .._typing import Map


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _allowances() -> dict[str, int]:
    return {each.filepath: each.get_num_threads() for each in _blas().lib_controllers}


def serial_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread, in a worker that ``sharing_cores`` has allowed.

    This does nothing unless the limits are set for each thread, as in OpenMP builds.
    """
    threaded = [path for path, threads in _allowances().items() if threads > 1]
    return (
        _blas().select(filepath=threaded).limit(limits=1) if threaded else nullcontext()
    )


@contextmanager
def sharing_cores(n_jobs: int | None) -> Iterator[int]:
    """Yield the number of threads that may be started within the block.

    None takes over the threads that BLAS gives up. joblib lowers their number in its
    workers, so nested use stays within the cores.
    """
    allowed = max(_allowances().values(), default=1)
    if allowed > 1 and threading.current_thread() is not threading.main_thread():
        yield 1
        return
    with serial_blas():
        workers = effective_n_jobs(n_jobs)
        yield max(workers, allowed) if n_jobs is None else workers


class _Threads(ThreadPoolExecutor):
    def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        def task() -> Any:
            with serial_blas():
                return function(*arguments, **keywords)

        return super().submit(task)


@contextmanager
def block_threads(n_jobs: int | None) -> Iterator[Map]:
    """Lend a ``map`` that shares passes over row blocks among threads.

    A pass can take under a millisecond, which is less than joblib takes to poll.
    """
    with sharing_cores(n_jobs) as workers, _Threads(workers) as threads:
        yield threads.map if workers > 1 else map
