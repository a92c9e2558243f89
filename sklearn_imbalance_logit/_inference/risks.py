"""Differences and ratios of two mean probabilities.

A small risk is skewed, and its logit is not. So a difference's interval is its range
over Wald's region for the two logits. Where they are independent, that agrees with Zou
and Donner's (2008) MOVER. Unlike MOVER, it closes as the two sets of rows become alike.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from .._data.blocks import Block
from .._linalg.precision import EPS, HALF_PRECISION, TINY
from .._typing import Array
from .estimates import Errors, Estimates
from .inference import Inference

# Rows that diverging terms move have no variance of their own. They are passed over
# while they carry under this share of a mean probability.
_NEGLIGIBLE_SHARE = 0.25
# Points on the region's edge, enough for five digits.
_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)[:, None, None]


class Risks(NamedTuple):
    """Two rows of mean probabilities, and their gradients in the parameters."""

    values: Array
    gradients: Array


class UnboundedError(Exception):
    """Diverging terms leave some row's probability anywhere from 0 to 1."""


def compare_risks(
    inference: Inference, risks: Risks, ratio: bool, level: float, kind: str
) -> Estimates:
    """Return the first risks less the second, or the logarithms of their ratios."""
    values = np.clip(risks.values, TINY, 1 - EPS)
    if ratio:
        gap = np.subtract(*np.log(values))
        gradients = np.subtract(*(risks.gradients / values[..., None]))
        return inference.wald(gap, gap, gradients, level, kind)
    logits, slopes = logit(values), risks.gradients / (values * (1 - values))[..., None]
    first, second, apart = (
        inference.errors(each, kind) for each in (*slopes, slopes[0] - slopes[1])
    )
    # The region, as moves in the second logit and in the gap between the two.
    radius = Errors(np.ones(apart.values.shape), apart.df).half_widths(level)
    shared = (first.values**2 - second.values**2 - apart.values**2) / 2
    along = shared / np.maximum(apart.values, TINY)
    across = np.sqrt(np.maximum(second.values**2 - along**2, 0))
    cosines, sines = radius * np.cos(_ANGLES), radius * np.sin(_ANGLES)
    moved = along * cosines + across * sines
    edge = expit(logits[0] + moved + apart.values * cosines) - expit(logits[1] + moved)
    return Estimates(
        np.subtract(*risks.values),
        inference.errors(np.subtract(*risks.gradients), kind).largest,
        edge.min(axis=(0, 1)),
        edge.max(axis=(0, 1)),
        apart.p_value(logits[0] - logits[1]),
    )


def compare_rows(
    inference: Inference,
    sets: list[list[Block]],
    ratio: bool,
    level: float,
    kind: str,
    sign: int,
) -> Estimates:
    """Compare the mean probabilities of two sets of rows, as ``compare_risks`` does."""
    diverges = any(rests_on_diverging(inference, blocks) for blocks in sets)
    means = partial(_means, inference, sets, kind, sign)
    if not diverges:
        return compare_risks(inference, means(None)[0], ratio, level, kind)

    def at(level: float) -> Estimates:
        risks, ends = means(inference.pivot_ranges(level, kind))
        table = compare_risks(inference, risks, ratio, level, kind)
        return _with_bounds(table, np.column_stack([risks.values, ends]), ratio)

    table = at(level)
    return table._replace(std_error=np.array([np.nan]), p_value=_inverted(at))


def _with_bounds(table: Estimates, risks: Array, ratio: bool) -> Estimates:
    """Add, by MOVER, how far diverging terms let each risk fall and rise."""
    (one, low_one, high_one), (two, low_two, high_two) = (
        np.log(np.maximum(risks, TINY)) if ratio else risks
    )
    down = np.hypot(
        table.estimate - table.lower, np.hypot(one - low_one, high_two - two)
    )
    up = np.hypot(table.upper - table.estimate, np.hypot(high_one - one, two - low_two))
    estimate, lower, upper = table.estimate, table.estimate - down, table.estimate + up
    if ratio:
        none = risks[:, 0] <= TINY
        if none.all():
            raise UnboundedError
        lower, upper = (
            np.where(none[0], -np.inf, lower),
            np.where(none[1], np.inf, upper),
        )
        estimate = lower if none[0] else upper if none[1] else estimate
    return table._replace(estimate=estimate, lower=lower, upper=upper)


def _inverted(at: Callable[[float], Estimates]) -> Array:
    """Return the p-value at which an interval begins to leave out zero."""

    def clearance(log_p: float) -> float:
        table = at(-np.expm1(log_p))
        return float(max(table.lower[0], -table.upper[0], -1))

    least, most = np.log(HALF_PRECISION), -HALF_PRECISION
    if clearance(most) <= 0:
        return np.ones(1)
    return np.exp(
        [least if clearance(least) > 0 else brentq(clearance, least, most, xtol=1e-4)]
    )


def _means(
    inference: Inference,
    sets: list[list[Block]],
    kind: str,
    sign: int,
    ranges: Array | None,
) -> tuple[Risks, Array]:
    """Return each set's risk, and its least and greatest within the ``ranges``.

    With those, a row that diverging terms move is at its limit of 0 or 1.
    """
    theta, found = sign * inference.center(kind), []
    for blocks in sets:
        sums = np.zeros(len(theta) + 3)
        for block in blocks:
            rows, weights = inference.rows(block.raw), block.weights
            scores = rows @ theta
            ends = np.column_stack([scores, scores])
            if ranges is not None:
                ends += sign * inference.score_ranges(rows, ranges)[:, ::sign]
                falls, rises = np.isinf(ends).T
                if (falls & rises & (weights > 0)).any():
                    raise UnboundedError
                scores = np.where(falls, -np.inf, np.where(rises, np.inf, scores))
            sums[:3] += weights @ expit(np.column_stack([scores, ends]))
            sums[3:] += (weights * expit(scores) * expit(-scores)) @ rows
        found.append(sums / sum(block.weights.sum() for block in blocks))
    table = np.array(found)
    return Risks(table[:, :1], table[:, None, 3:]), table[:, 1:3]


def rests_on_diverging(inference: Inference, blocks: list[Block]) -> bool:
    """Say whether diverging terms set much of some rows' mean probability."""
    if not len(inference.pivots):
        return False
    moved = total = 0.0
    for block in blocks:
        rows = inference.rows(block.raw)
        # The less likely label is the one that such rows are unsure of.
        chances = block.weigh(expit(-np.abs(rows @ inference.theta)))
        moved += chances[inference.drift(rows).any(axis=1)].sum()
        total += chances.sum()
    return not moved < _NEGLIGIBLE_SHARE * total
