"""One refit by damped Newton, for rows that the batched iteration cannot finish."""

import numpy as np

from ..._data.blocks import Block
from ..._data.rows import LocalRows
from ..._typing import Array
from ..losses import LogisticLoss
from ..newton import Control, Status, minimize
from ..objective import Objective
from ..penalties import Ridge


def refit_alone(
    blocks: list[Block],
    added: Array,
    starts: list[Array],
    penalty: Array,
    free: Array,
    control: Control,
) -> tuple[Array, bool]:
    """Return the fit of signed rows plus one, from the best start, and its success."""
    extra = Block(added[None])
    # Signed rows hold the intercept's column, and as majority rows they fit -theta.
    objective = Objective(
        LocalRows([*blocks, extra]),
        LogisticLoss(),
        Ridge(np.append(0, penalty)),
        free + 1,
    )
    candidates = [np.append(0, -start) for start in starts]
    if len(candidates) > 1:
        candidates.sort(key=lambda theta: objective.evaluate(theta, False).value)
    # A start that saturates the rows has no curvature to steer by. Zero always has.
    for theta in (candidates[0], np.zeros(len(added) + 1)):
        solution = minimize(objective, objective.evaluate(theta, True), control)
        if solution.status is Status.CONVERGED:
            break
    return -solution.theta[1:], solution.status is Status.CONVERGED
