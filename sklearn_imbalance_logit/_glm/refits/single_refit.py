"""One refit by damped Newton, for rows that the batched iteration cannot finish."""

from ..._data.blocks import Block
from ..._data.rows import LocalRows
from ..._typing import Array
from ..losses import LogisticLoss
from ..newton import Control, Status, minimize
from ..objective import Objective
from ..penalties import Ridge


def refit_alone(
    blocks: list[Block],
    starts: list[Array],
    penalty: Ridge,
    free: Array,
    control: Control,
) -> tuple[Array, bool]:
    """Return the fit of some blocks from the best start, and whether it converged."""
    objective = Objective(LocalRows(blocks), LogisticLoss(), penalty, free)
    best = starts[0]
    if len(starts) > 1:
        best = min(starts, key=lambda theta: objective.evaluate(theta, False).value)
    # A start that saturates the rows has no curvature to steer by. Zero always has.
    null = starts[-1].copy()
    null[free] = 0
    for theta in (best, null):
        solution = minimize(objective, objective.evaluate(theta, True), control)
        if solution.status is Status.CONVERGED:
            break
    return solution.theta, solution.status is Status.CONVERGED
