"""Refusals past the size limits under a cap, and long scoring. It needs a Unix."""

import _thread
import resource
import signal
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import clone, config_context

from sklearn_imbalance_logit import (
    OwenLimitLogisticRegression,
    SampleMinimaxClassifier,
    SampleMinimaxRegressor,
)
from sklearn_imbalance_logit._validation.limits import MAX_COLUMNS
from sklearn_imbalance_logit.exceptions import SizeLimitError

from . import data
from .report import duration, peak_bytes, print_table, quietly

_MEMORY_CAP = 4 * 2**30
_SECONDS_CAP = 300


def oversized() -> Iterator[tuple[str, Callable[[], Any]]]:
    Owen, Minimax = OwenLimitLogisticRegression, SampleMinimaxClassifier
    X, y = sparse.csr_array((4, 2**31)), np.arange(4) % 2
    yield "2^31 sparse columns", partial(Owen().fit, X, y)
    X, y = np.broadcast_to(1.0, (10**7, 1000)), np.arange(10**7) % 2
    yield "SMP on 80 GB of rows", partial(Minimax().fit, X, y)
    X, y = data.one_hot(100_000, 10, 5000, 0.01)
    yield "intervals for 50,000 columns", partial(Owen(intervals=True).fit, X, y)
    yield "firth=True on 50,000 columns", partial(Owen(firth=True).fit, X, y)
    yield "C=inf on 50,000 columns", partial(Minimax(C=np.inf).fit, X, y)
    yield "regressor on 100,000 × 50,000", partial(SampleMinimaxRegressor().fit, X, y)


def time_to(error: type[BaseException], job: Callable[[], Any]) -> float:
    start = time.perf_counter()
    try:
        job()
    except error:
        return time.perf_counter() - start
    raise AssertionError(f"No {error.__name__} was raised.")


def widest() -> Iterator[list[str]]:
    rng, n_rows = np.random.default_rng(0), 20_000
    columns = np.sort(rng.integers(MAX_COLUMNS, size=(n_rows, 20))).ravel()
    parts = np.ones(len(columns)), columns, 20 * np.arange(n_rows + 1)
    X, y = sparse.csr_array(parts, (n_rows, MAX_COLUMNS)), rng.random(n_rows) < 0.03
    Owen, Minimax = OwenLimitLogisticRegression, SampleMinimaxClassifier
    for model in (
        Owen(),
        Owen(C=1),
        Owen(regime="finite"),
        Minimax(),
        Minimax(C="auto"),
    ):
        peak = peak_bytes(partial(quietly, clone(model).fit, X, y))
        yield [repr(model), f"{peak / 2**30:.1f} GiB"]


def long_scoring() -> Iterator[list[str]]:
    X, y = data.dense(1_000_000, 25, 0.004)
    model = SampleMinimaxClassifier().fit(X[:300_000], y[:300_000])
    with config_context(working_memory=64):
        peak = peak_bytes(partial(model.predict_proba, X))
    yield [
        "peak memory, a million rows at working_memory=64",
        f"{peak / 2**20:.0f} MiB",
    ]
    # A background job would otherwise ignore the interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, _thread.interrupt_main).start()
    slowest = partial(model.set_params(tol=1e-11).predict_proba, X)
    spent = time_to(KeyboardInterrupt, slowest)
    yield ["Ctrl-C takes effect within", duration(spent - 1)]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_CAP, _MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS_CAP, _SECONDS_CAP))
    rows = [[name, duration(time_to(SizeLimitError, job))] for name, job in oversized()]
    print_table("Time to refuse, within 4 GiB", ["request", "time"], rows)
    print_table(
        "A fit at the limit of columns, within 4 GiB",
        ["model", "peak memory"],
        widest(),
    )
    print_table("SMP scoring", ["quantity", "value"], long_scoring())
