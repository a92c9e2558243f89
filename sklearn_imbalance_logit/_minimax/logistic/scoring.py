"""Share the rows to be scored among joblib's workers."""

import os
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed

from ..._base.progress import Progress
from ..._data.threads import serial_blas, sharing_cores
from ..._glm.refits.base_fit import BaseFit
from ..._typing import Array, Matrix
from ..._validation.features import row_batches
from .model import Model
from .refits import Refits, Request, refit_rows

# Vectors of the model's width that one row's two refits typically hold at their peak.
_VECTORS_PER_ROW = 100
_BATCH_VALUES, _PASS_VALUES = 2**15, 2**26
# Workers that may be in flight at once. Batches then do not depend on n_jobs.
_ASSUMED_WORKERS = min(os.cpu_count() or 1, 8)
# joblib polls its workers every 10 ms, so a short job gains nothing from them. Nor do
# rows so cheap that threads would spend their time waiting for the interpreter.
_SHORTEST_SHARED_JOB, _CHEAPEST_SHARED_ROW = 0.1, 15e-6


@dataclass
class _Job:
    """What every batch of one call shares.

    ``host`` is the process whose threads must keep BLAS serial, if it has several.
    """

    request: Request
    read: Callable[[Refits], Array]
    host: int | None = None
    closed: bool = False

    def close(self) -> None:
        """Tell any threads that are still at work, as after Ctrl-C, to give up."""
        self.closed = True


def _score_batch(model: Model, X: Matrix, job: _Job) -> tuple[Array, int]:
    with serial_blas() if job.host == os.getpid() else nullcontext():
        refits = refit_rows(model, X, job.request, lambda: job.closed)
    return job.read(refits), refits.failures


def score_rows(
    model: Model,
    X: Matrix,
    request: Request,
    read: Callable[[Refits], Array],
    n_jobs: int | None,
    progress: Progress,
) -> tuple[Array, int]:
    """Return what ``read`` makes of each row's refits, and the number that failed."""
    n_rows = X.shape[0]
    if n_rows == 1 and not progress.shown:
        return _score_batch(model, X, _Job(request, read))
    (first, *batches), results = _batches(model.base, n_rows), []
    with sharing_cores(n_jobs) as workers, closing(_Job(request, read)) as job:
        started = time.perf_counter()
        results.append(_score_batch(model, X[first], job))
        each = (time.perf_counter() - started) / first.stop
        if each < _CHEAPEST_SHARED_ROW or each * n_rows < _SHORTEST_SHARED_JOB:
            workers = 1
        job.host = os.getpid() if workers > 1 else None
        for part in progress.rounds(len(batches), workers):
            done = batches[part.start].start
            progress.report(done, n_rows, f"{done:,} of {n_rows:,} rows")
            results += Parallel(workers, prefer="threads")(
                delayed(_score_batch)(model, X[batch], job) for batch in batches[part]
            )
    progress.report(n_rows, n_rows, f"{n_rows:,} of {n_rows:,} rows")
    values, failures = zip(*results, strict=True)
    return np.concatenate(values), sum(failures)


def _batches(base: BaseFit, n_rows: int) -> list[slice]:
    """Cut rows into batches. The first is run alone, to see how long they all take."""
    width, pass_values = len(base.theta), max(base.rows.raw.size, 1)
    expands = base.expansion is not None
    values = _VECTORS_PER_ROW * width + (3 * width**2 if expands else 0)
    # A batch's arrays should stay in the cache, but be large enough to repay the Python
    # around them. Work that passes over the training rows is shared in smaller ones.
    least = min(8 * _BATCH_VALUES // width, 64) if base.is_exact else 1
    most = max(_BATCH_VALUES // width, least)
    if not expands:
        most = min(most, max(_PASS_VALUES // pass_values, 64))
    most = min(most, max(n_rows // 4, 1024))
    size = next(row_batches(n_rows, 8 * values * _ASSUMED_WORKERS, most)).stop
    first = n_rows if n_rows <= size else -(-size // 4)
    return [slice(*ends) for ends in pairwise([0, *range(first, n_rows, size), n_rows])]
