"""Share the rows to be scored among joblib's workers."""

from collections.abc import Iterator

from joblib import Parallel, delayed

from ..._base.progress import Progress
from ..._data.threads import sharing_cores
from ..._typing import Matrix
from ..._validation.features import row_batches
from .model import Model
from .refits import Refits, Stop, refit_rows

# Vectors of the model's width that one row's two refits hold at their peak.
_VECTORS_PER_ROW = 100
# Workers that may be in flight at once; fixed, so batches do not depend on n_jobs.
_ASSUMED_WORKERS = 16


def score_rows(
    model: Model,
    X: Matrix,
    tol: float,
    max_iter: int,
    n_jobs: int | None,
    progress: Progress,
) -> Iterator[tuple[slice, Refits]]:
    """Yield the refits of each batch of rows, in order."""
    n_rows, base = X.shape[0], model.base
    width = len(base.theta)
    values = _VECTORS_PER_ROW * width + (4 * width**2 if base.stages else 0)
    most = 512 if base.stages else max(4, min(128, 2**17 // width))
    batches = list(row_batches(n_rows, 8 * values * _ASSUMED_WORKERS, most))
    stop = Stop()
    with sharing_cores(n_jobs) as workers:
        if len(batches) == 1:
            results = iter([refit_rows(model, X, tol, max_iter, stop)])
        else:
            task = delayed(refit_rows)
            results = Parallel(workers, prefer="threads", return_as="generator")(
                task(model, X[batch], tol, max_iter, stop) for batch in batches
            )
        try:
            for batch, refits in zip(batches, results, strict=True):
                done = min(batch.stop, n_rows)
                progress.report(done, n_rows, f"{done:,} of {n_rows:,} rows")
                yield batch, refits
        finally:
            stop.raised = True
