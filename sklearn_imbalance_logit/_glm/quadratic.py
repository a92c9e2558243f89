"""The quadratic model of the logistic loss from which rows are left out."""

from dataclasses import dataclass
from typing import NamedTuple

from .._data.blocks import Block
from .._typing import Array
from .losses import LogisticLoss


class Leaving(NamedTuple):
    """Each row's score, and the weighted residual and curvature that go with it."""

    scores: Array
    residual: Array
    curvature: Array


@dataclass(frozen=True)
class Quadratic:
    """The loss's expansion about ``origin``, where its Hessian was taken, at ``theta``.

    A leverage near 1 would magnify any mismatch between a row and the Hessian. With
    ``in_groups`` each row leaves with its own weight, as its whole group does.
    """

    theta: Array
    origin: Array
    in_groups: bool

    def leaving(self, block: Block) -> Leaving:
        """Return what leaves with each row."""
        scores, earlier = block.scores(self.theta), block.scores(self.origin)
        if block.leaving is not None and not self.in_groups:
            block = block.reweighted(block.left_weights)
        change = scores - earlier
        _, residual, curvature = LogisticLoss().terms(block, earlier)
        return Leaving(scores, residual + curvature * change, curvature)
