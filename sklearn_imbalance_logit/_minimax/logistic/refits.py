"""The two refits of every row in a batch, each by the cheapest route that suffices."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._glm.newton import Control
from ..._glm.refits.single_refit import refit_alone
from ..._glm.refits.sweeps import Batch
from ..._linalg.matrices import row_dots
from ..._typing import Array, Matrix
from .model import Model


@dataclass(frozen=True)
class Refits:
    """Column 0 is the refit with the row as majority, and column 1 as an event.

    ``margin`` is its log-odds of that label, and ``penalty`` its penalty divided by
    ``n + 1``. ``failures`` counts the refits that did not converge.
    """

    margin: Array
    penalty: Array
    failures: int


class Stop:
    """A flag that tells the threads to abandon their batches."""

    raised = False

    def __call__(self) -> bool:
        return self.raised


def refit_rows(
    model: Model, X: Matrix, tol: float, max_iter: int, stop: Stop
) -> Refits:
    """Refit twice for each row, with an error under ``tol`` in the final log-odds."""
    with np.errstate(all="ignore"):
        rows = model.encode(X)
        added = np.concatenate([-rows, rows])
        control = Control(tol=min(tol, 1e-4) * 1e-3, max_iter=max_iter)
        margin, penalty = np.full(len(added), np.inf), np.zeros(len(added))
        regular: Array | slice = slice(None)
        failures = 0
        if model.frontier is not None:
            moving, failures = _refit_separated(model, added, margin, control, stop)
            regular = ~moving
        margin[regular], penalty[regular], failed = _refit_regular(
            model, added[regular], tol, control, stop
        )
    return Refits(margin.reshape(2, -1).T, penalty.reshape(2, -1).T, failures + failed)


def _refit_regular(
    model: Model, added: Array, tol: float, control: Control, stop: Callable[[], bool]
) -> tuple[Array, Array, int]:
    base = model.base
    # Each log-probability moves by its pull times its margin's error, and the two
    # pulls sum to at most 1: so both refits may use nearly the whole tolerance.
    batch = Batch(base, added, 0.9 * tol, model.penalty_share)
    batch.run(control.max_iter, stop)
    thetas, failures = base.moved(batch.step), 0
    stalled = np.flatnonzero(batch.pending)
    blocks = base.segment(slice(None)).blocks if len(stalled) else []
    for i in stalled:
        if stop():
            break
        row = batch.added[i]
        starts = [thetas[i], base.theta]
        thetas[i], done = refit_alone(
            blocks, row, starts, base.penalty, base.free, control
        )
        batch.margin[i] = row @ thetas[i]
        failures += not done
    penalty = row_dots(thetas * base.penalty, thetas) * (model.penalty_share / 2)
    return batch.margin, penalty, failures


def _refit_separated(
    model: Model,
    added: Array,
    margin: Array,
    control: Control,
    stop: Callable[[], bool],
) -> tuple[Array, int]:
    """Fill in the margins of rows that pull separated rows back into the fit."""
    base, frontier = model.base, model.frontier
    assert frontier is not None
    moving, groups = frontier.locate(added)
    failures = 0
    for index, face in groups:
        blocks = base.segment(slice(None)).blocks + face
        for i in index:
            if stop():
                break
            theta, done = refit_alone(
                blocks, added[i], [frontier.start], base.penalty, frontier.free, control
            )
            margin[i] = added[i] @ theta
            failures += not done
    return moving, failures
