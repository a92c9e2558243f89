"""Populations with known slopes, and the coverage of intervals on samples of them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from sklearn_imbalance_logit import OwenLimitLogisticRegression

from .report import quietly

_SHARE = 0.3
_QUERIES = 20


@dataclass(frozen=True)
class Design:
    """Independent columns, with the events' mean ``distance`` deviations away.

    ``spread`` multiplies the events' deviation. It and a rare ``level`` aside, the
    logistic model is true, so the limit and the ordinary fit have the same target.
    """

    kind: str
    n_events: int
    n_columns: int
    distance: float
    n_majority: int = 10_000
    spread: float = 1.0
    weighted: bool = False
    level: bool = False

    def __str__(self) -> str:
        extras = [
            f"events' spread {self.spread:g}" * (self.spread != 1),
            "sampling weights" * self.weighted,
            "a rare level" * self.level,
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
        if self.level:
            X = np.column_stack([X, rng.random(len(y)) < 0.5 / self.n_events])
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
        yield replace(plain, level=True)
    for kind, (n, d, n_majority) in itertools.product(
        ("Gaussian", "binary", "skewed"), ((10, 5, 100), (30, 10, 300), (100, 20, 500))
    ):
        yield Design(kind, n, d, 2, n_majority)


def measure(design: Design, n_fits: int) -> np.ndarray:
    """Return the coverage of slopes and of probabilities, and each regime's share."""
    rng = np.random.default_rng(0)
    slopes, log_mean = design.truth()
    rate = design.n_events * (1.6 if design.weighted else 1) / design.n_majority
    results = []
    while len(results) < n_fits:
        X, y, weight = design.sample(rng)
        if not y.any():
            continue
        queries = np.vstack([design.draw(e, _QUERIES // 2, rng) for e in (False, True)])
        chance = expit(np.log(rate) - log_mean + queries @ slopes)
        true = np.append(slopes, [0] * design.level)
        queries = np.pad(queries, [(0, 0), (0, int(design.level))])
        model = OwenLimitLogisticRegression(n_jobs=1)
        quietly(model.fit, X, y, weight if design.weighted else None)
        low, high = model.conf_int().T
        least, most = model.predict_proba_interval(queries).T
        limit, prior = model.regime_ == "limit", model.diagnostics_["weak_prior"]
        held = (low <= true) & (true <= high), (least <= chance) & (chance <= most)
        regimes = limit and not prior, limit and prior, not limit
        results.append([held[0].mean(), held[1].mean(), *regimes])
    return np.mean(results, axis=0)
