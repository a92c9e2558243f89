"""Refit for a whole batch of added rows at once.

In whitened coordinates, adding the signed row ``z`` moves the parameters by the
``step`` that solves ``step + remainder(step) = pull * z``. Here ``pull`` is the
refit's probability of the other label, and ``remainder`` is the part of the training
gradient that is not linear. Given the remainder, that is one scalar equation; so the
remainder is iterated to its fixed point, and each refit stops by itself.
"""

from collections.abc import Callable

import numpy as np

from ..._linalg.conjugate_gradients import Diagonal
from ..._linalg.matrices import row_dots
from ..._typing import Array
from .base_fit import BaseFit
from .expansion import Stage, form_at
from .margin import settle_margin
from .stiff import StageSolver

_STAGE_ITERATIONS = 8
_SWEEPS = 40
_REMEMBERED = 5
# A refit is stiff if an iteration moves it by this many times its length. With few
# rows, sweeps are cheap enough to try even then.
_STIFF = 3.0
_CHEAP_SWEEP_ROWS = 10_000
# How far the curvature is assumed able to fall, where no bound on that is stored.
_UNBOUNDED_FALL = 32.0
_LARGEST_FALL = 1e4
# Past this whitened length a refit is within about its inverse of its limit, while
# the training rows would start to be lost in rounding. A training row that is itself
# very long pushes that limit further out.
_LONGEST_ROW = 1e9
_LARGEST_RATIO = 1e7


def _norms(vectors: Array) -> Array:
    return np.sqrt(row_dots(vectors, vectors))


class Batch:
    """The state of many refits, one for each signed row in ``added``.

    ``tol`` is the error allowed in each one's margin. ``pending`` marks those that are
    not yet within it, and ``stiff`` those on which the iteration has failed.
    """

    def __init__(
        self, base: BaseFit, added: Array, tol: float, penalty_share: float
    ) -> None:
        self.base = base
        self.tol = tol
        self.z = base.whiten(added)
        self.leverage = row_dots(self.z, self.z)
        if self.leverage.max(initial=0) > _LONGEST_ROW**2:
            longest = max(_LONGEST_ROW, _LARGEST_RATIO * base.longest_row())
            shrink = np.minimum(longest / np.hypot.reduce(self.z, axis=1), 1)
            added, self.z = added * shrink[:, None], self.z * shrink[:, None]
            self.leverage = row_dots(self.z, self.z)
        self.added = added
        self.start = added @ base.theta
        # The most that a unit step can change the two refits' penalty terms.
        size = np.sqrt(base.theta @ (base.penalty * base.theta))
        self.penalty_slope = 2 * penalty_share * (size + 1)
        self.remainder = np.zeros(self.z.shape)
        everyone = slice(None)
        self.step, self.margin, self.reach = self._respond(everyone, self.remainder)
        # From a step of zero, whose remainder is known, this was the first iteration.
        change = _norms(self.step) * np.sqrt(self.leverage) / self.reach
        error = self._error(self.step, self.reach, change, 0.0)
        self.pending = ~(error <= tol)
        self.stiff = np.zeros(len(added), dtype=bool)

    def run(self, max_iter: int, stopped: Callable[[], bool]) -> None:
        """Take each refit through the cheapest stage that suits it, else sweep."""
        for stage in self.base.stages:
            index = np.flatnonzero(self.pending & ~self.stiff)
            if not len(index):
                break
            step = self.step[index]
            length = _norms(step)
            truncation = stage.truncation(step, length)
            suits = truncation * self.reach[index] < 0.8 * self.tol
            if stage is self.base.stages[-1]:
                # Even when it cannot finish them, the last stage saves them sweeps.
                suits |= truncation < 0.2 * length
            self._iterate(
                index[suits], stage, min(max_iter, _STAGE_ITERATIONS), stopped
            )
        if self.pending.any():
            index = np.flatnonzero(self.pending & ~self.stiff)
            self._solve_stiff(stopped)
            self._iterate(index, None, min(max_iter, _SWEEPS), stopped)

    def _solve_stiff(self, stopped: Callable[[], bool]) -> None:
        self.step[self.stiff] = 0
        for stage in self.base.stages[1:]:
            index = np.flatnonzero(self.pending & self.stiff)
            if not len(index) or stopped():
                return
            solver = StageSolver(self.base, stage, self.penalty_slope)
            for i in index:
                z, start = self.z[i], self.start[i]
                self.step[i], error = solver.solve(z, start, self.step[i], self.tol)
                self.margin[i] = start + z @ self.step[i]
                self.pending[i] = not error <= self.tol

    def _respond(self, index: Array | slice, remainder: Array) -> tuple[Array, ...]:
        """Return the step, the margin, and the margin's sensitivity to a residual."""
        z, leverage = self.z[index], self.leverage[index]
        pull, margin = settle_margin(
            self.start[index] - row_dots(z, remainder), leverage
        )
        stiffness = 1 + leverage * pull * np.maximum(1 - pull, 0)
        reach = np.sqrt(leverage / stiffness) + 1e-300
        return pull[:, None] * z - remainder, margin, reach

    def _remainder(self, step: Array, stage: Stage | None) -> Array:
        base = self.base
        if stage is None:
            thetas = base.moved(step)
            gradient = base.gradient(thetas, base.rows.shape[0])
            return base.whiten(gradient + base.penalty * thetas) - step
        remainder = stage.quadratic_term(step)
        if stage.n_exact:
            gradient = base.whiten(base.gradient(base.moved(step), stage.n_exact))
            remainder += gradient - stage.gradient - step @ stage.hessian
        return remainder

    def _error(
        self, step: Array, reach: Array, change: Array, truncation: Array | float
    ) -> Array:
        """Bound the error in the margins, after an iteration that moved by ``change``.

        Either the iteration contracts, or else the curvature cannot have fallen far;
        both follow from the stored bound by the Cauchy-Schwarz inequality.
        """
        reach = reach + self.penalty_slope
        if self.base.bound is None:
            return reach * change * self._fall()
        forms = self.base.bound.log_forms(step)
        fall = np.minimum(np.exp(np.exp(forms[:, 0] / 2)), _LARGEST_FALL)
        rate = np.sqrt(form_at(forms, 2 * (_norms(step) + change)))
        contracted = (rate * change + truncation) / np.maximum(1 - rate, 0)
        return reach * np.fmin(contracted, fall * (change + truncation))

    def _fall(self) -> float:
        """Return the inverse of the least curvature, without a stored bound."""
        whitener = self.base.whitener
        if not isinstance(whitener, Diagonal):
            return _UNBOUNDED_FALL
        least = (self.base.penalty * whitener.scale**2)[1:].min()
        return np.clip(1 / least, 2, _LARGEST_FALL)

    def _iterate(
        self,
        index: Array,
        stage: Stage | None,
        n_iterations: int,
        stopped: Callable[[], bool],
    ) -> None:
        guess, step = self.remainder[index], self.step[index]
        mixer, best = _Anderson(), np.full(len(index), np.inf)
        for iteration in range(n_iterations):
            if not len(index) or stopped():
                return
            remainder = self._remainder(step, stage)
            residual = remainder - guess
            change = _norms(residual)
            truncation = stage.truncation(step, _norms(step)) if stage else 0.0
            step, margin, reach = self._respond(index, remainder)
            done = self._error(step, reach, change, truncation) <= self.tol
            if stage and stage.n_exact and self.base.rows.shape[0] > _CHEAP_SWEEP_ROWS:
                self.stiff[index] = ~done & (change > _STIFF * _norms(self.step[index]))
            keep = done | (change < best)
            kept = index[keep]
            self.remainder[kept], self.step[kept] = remainder[keep], step[keep]
            self.margin[kept], self.reach[kept] = margin[keep], reach[keep]
            self.pending[index[done]] = False
            # Stop where truncation is all that is left, or where the iteration fails.
            going = ~done & (change > 0.02 * truncation) & (change < 1e3 * best)
            going &= ~self.stiff[index]
            index, best = index[going], np.minimum(best, change)[going]
            if not len(index):
                return
            guess = mixer.mix(going, remainder, residual)
            step = self._respond(index, guess)[0] if iteration else step[going]


class _Anderson:
    """Anderson acceleration, separately for each row."""

    def __init__(self) -> None:
        self.values: Array | None = None
        self.residuals: Array | None = None

    def mix(self, going: Array, value: Array, residual: Array) -> Array:
        """Return the next guess: the blend of recent values with least residual."""
        value, residual = value[going, None], residual[going, None]
        if self.values is None or self.residuals is None:
            self.values, self.residuals = value, residual
            return value[:, 0]
        recent = going, slice(-_REMEMBERED, None)
        self.values = np.concatenate([self.values[recent], value], axis=1)
        self.residuals = np.concatenate([self.residuals[recent], residual], axis=1)
        gram = self.residuals @ self.residuals.transpose(0, 2, 1)
        scale = (np.einsum("ijj->ij", gram) + 1e-300) ** -0.5
        gram = gram * scale[:, None] * scale[:, :, None] + 1e-10 * np.eye(len(gram.T))
        shares = np.linalg.solve(gram, scale[:, :, None])[:, :, 0] * scale
        shares /= shares.sum(axis=1, keepdims=True)
        return (shares[:, None] @ self.values)[:, 0]
