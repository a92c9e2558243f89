"""Populations with known slopes, and the coverage of intervals on samples of them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from sklearn_imbalance_logit import OwenLimitLogisticRegression

from ..peers import logistic_regression
from ..report import quietly
from .tally import Tally

_SHARE = 0.3
_QUERIES = 20


@dataclass(frozen=True)
class Design:
    """Independent columns, with the events' mean ``distance`` deviations away.

    ``spread`` multiplies the events' deviation. Otherwise the logistic model is true,
    so the limit and the ordinary fit have the same target. Each of ``levels`` more
    columns marks rows at random, of which half an event is expected.
    """

    kind: str
    n_events: int
    n_columns: int
    distance: float
    n_majority: int = 10_000
    spread: float = 1.0
    weighted: bool = False
    levels: int = 0

    def __str__(self) -> str:
        extras = [
            f"events' spread {self.spread:g}" * (self.spread != 1),
            "sampling weights" * self.weighted,
            f"{self.levels} small level{'s' * (self.levels > 1)}" * (self.levels > 0),
        ]
        return ", ".join(filter(None, [self.kind, *extras]))

    @property
    def gap(self) -> float:
        return self.distance / np.sqrt(self.n_columns)

    def truth(self) -> tuple[np.ndarray, float]:
        """Return the slopes, and the log of the majority's mean of ``exp(score)``."""
        if self.kind == "Gaussian":
            slope, log_mean = self.gap, self.gap**2 / 2
        elif self.kind == "binary":
            slope = logit(self._event_share) - logit(_SHARE)
            log_mean = np.log1p(_SHARE * np.expm1(slope))
        else:
            slope, log_mean = self.gap / (1 + self.gap), np.log1p(self.gap)
        return np.full(self.n_columns, slope), self.n_columns * log_mean

    @cached_property
    def targets(self) -> dict[str, np.ndarray]:
        """The intercept and slopes that each regime estimates."""
        slopes, log_mean = self.truth()
        rate = self.n_events * (1.6 if self.weighted else 1) / self.n_majority
        limit = finite = np.append(np.log(rate) - log_mean, slopes)
        if self.spread != 1:
            rng, y = np.random.default_rng(1), np.repeat([0, 1], 10**6)
            X = np.vstack([self.draw(event, 10**6, rng) for event in (False, True)])
            peer = logistic_regression(np.inf, solver="newton-cholesky", tol=1e-10)
            peer.fit(X, y, np.where(y, rate, 1))
            finite = np.append(peer.intercept_, peer.coef_)
        return {"limit": limit, "finite": finite}

    @property
    def _event_share(self) -> float:
        return min(_SHARE + self.gap * np.sqrt(_SHARE * (1 - _SHARE)), 0.8)

    def draw(self, event: bool, size: int, rng: np.random.Generator) -> np.ndarray:
        shape = size, self.n_columns
        if self.kind == "binary":
            return 1.0 * (rng.random(shape) < (self._event_share if event else _SHARE))
        if self.kind == "skewed":
            return rng.exponential(1 + event * self.gap, shape)
        return rng.normal(event * self.gap, self.spread if event else 1, shape)

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Return rows, labels and weights. The number of events is itself random."""
        n_events = 0
        while n_events < 2:
            n_events = rng.poisson(self.n_events * (1.6 if self.weighted else 1))
        y = np.repeat([0, 1], [self.n_majority, n_events])
        X = np.vstack([self.draw(e, np.sum(y == e), rng) for e in (False, True)])
        chance = np.ones(len(y))
        if self.weighted:
            # Rows low in the first column are kept less often, in both classes.
            chance = np.where(X[:, 0] > self.gap, 0.9, 0.35)
        level = rng.integers(2 * self.n_events, size=len(y))
        X = np.column_stack([X, level[:, None] == np.arange(self.levels)])
        kept = rng.random(len(y)) < chance
        return X[kept], y[kept], 1 / chance[kept]


def designs() -> Iterator[Design]:
    shapes = [
        (10, 1),
        (10, 5),
        (10, 20),
        (30, 2),
        (30, 20),
        (100, 5),
        (500, 1),
        (500, 20),
    ]
    for kind, (n, d), distance in itertools.product(
        ("Gaussian", "binary", "skewed"), shapes, (0.5, 2)
    ):
        yield Design(kind, n, d, distance, 10_000 if n < 500 else 50_000)
    for n, d in ((10, 1), (10, 5), (30, 10), (200, 5)):
        plain = Design("Gaussian", n, d, 1)
        yield from (replace(plain, spread=spread) for spread in (0.5, 2))
        yield replace(plain, weighted=True)
        yield replace(plain, levels=1)
    yield Design("Gaussian", 60, 3, 1, 3000, levels=20)
    for kind, (n, d, n_majority) in itertools.product(
        ("Gaussian", "binary", "skewed"), ((10, 5, 100), (30, 10, 300), (100, 20, 500))
    ):
        yield Design(kind, n, d, 2, n_majority)


def measure(design: Design, n_fits: int) -> Tally:
    """Fit samples at the defaults. Probabilities are of fresh rows of both classes."""
    rng, tally = np.random.default_rng(0), Tally()
    while len(tally.slopes) < n_fits * (10 if design.weighted else 1):
        X, y, weight = design.sample(rng)
        if not y.any():
            continue
        model = OwenLimitLogisticRegression(n_jobs=1)
        quietly(model.fit, X, y, weight if design.weighted else None)
        queries = np.vstack([design.draw(e, _QUERIES // 2, rng) for e in (False, True)])
        # One query is in a small level, if there is one.
        queries = np.column_stack(
            [queries, np.eye(_QUERIES, design.levels) * (np.arange(design.levels) == 0)]
        )
        tally.add(
            model, np.pad(design.targets[model.regime_], (0, design.levels)), queries
        )
    return tally
