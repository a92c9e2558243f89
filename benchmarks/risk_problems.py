"""Prediction problems whose risk is known, given one training sample.

Each function draws a sample of ``n`` rows, and returns the excess log loss of SMP and
of the plug-in rule over the model's best member, and SMP's bound.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, rel_entr

from sklearn_imbalance_logit import (
    SampleMinimaxCategorical,
    SampleMinimaxClassifier,
    SampleMinimaxGaussian,
    SampleMinimaxRegressor,
)
from sklearn_imbalance_logit.theory import logistic_risk_bound

Risks = tuple[float, float, float]
Random = np.random.Generator
_WIDTH = 5
_FRESH_ROWS = 400

# After Hazan, Koren and Levy (2014): the label is fair, and a row is label * atom.
_RADIUS, _RARE, _TILT = 10, 0.03934, 0.05042
_ATOMS = np.array([[0, 1 / _RADIUS], [0.5**0.5, -(0.5**0.5)], [-(0.5**0.5)] * 2])
_CHANCES = np.array([1 - _RARE, _RARE * (1 + _TILT) / 2, _RARE * (1 - _TILT) / 2])


def linear(power: float, n: int, rng: Random) -> Risks:
    """The noise grows as a row's length to ``power``, and the model takes it for 1."""
    X = rng.normal(size=(n + _FRESH_ROWS, _WIDTH))
    noise = (np.square(X).mean(axis=1)) ** (power / 2)
    model = SampleMinimaxRegressor(alpha=0, fit_intercept=False, noise_std=1)
    model.fit(X[:n], noise[:n] * rng.normal(size=n))
    mean, std = model.predict(X[n:], return_std=True)
    variance = noise[n:] ** 2
    ours = np.log(std) + (mean**2 + variance) / (2 * std**2) - variance / 2
    return ours.mean(), np.mean(mean**2) / 2, model.excess_risk_bound(X[n:])


def _log_losses(model: SampleMinimaxClassifier, X: np.ndarray) -> np.ndarray:
    """Return the loss of SMP and of the plug-in, for each label and row."""
    scores = np.array([model.decision_function(X), X @ model.base_coef_[0]])
    return -log_expit(scores[:, None] * [[-1], [1]])


def logistic(n: int, rng: Random) -> Risks:
    """The rows lie on the unit sphere, and the true slopes have a length of 3."""
    X = rng.normal(size=(n + _FRESH_ROWS, _WIDTH))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    chances = expit(3 * X[:, 0] * [[-1], [1]])
    model = SampleMinimaxClassifier(C="theory", fit_intercept=False, n_jobs=1)
    model.fit(X[:n], rng.random(n) < chances[1, :n])
    excess = _log_losses(model, X[n:]) + np.log(chances[:, n:])
    ours, plug_in = (excess * chances[:, n:]).sum(axis=1).mean(axis=1)
    return ours, plug_in, logistic_risk_bound(n, _WIDTH, 3, 1)


@cache
def best_hard_risk() -> float:
    """Return the least risk on the hard distribution, of slopes within the radius."""
    ball = {"type": "ineq", "fun": lambda theta: _RADIUS**2 - theta @ theta}
    return minimize(
        lambda theta: -_CHANCES @ log_expit(_ATOMS @ theta),
        np.zeros(2),
        constraints=ball,
        tol=1e-12,
    ).fun


def hard(n: int, rng: Random) -> Risks:
    counts = rng.multinomial(n, np.tile(_CHANCES, 2) / 2)
    model = SampleMinimaxClassifier(
        C=0.5, calibrate=False, fit_intercept=False, n_jobs=1
    )
    model.fit(np.vstack([_ATOMS, -_ATOMS]), [1, 1, 1, 0, 0, 0], counts)
    ours, plug_in = _log_losses(model, _ATOMS)[:, 1] @ _CHANCES - best_hard_risk()
    return ours, plug_in, logistic_risk_bound(n, 2, _RADIUS, 1)


def location(variance: float, n: int, rng: Random) -> Risks:
    """The data have this variance, and the model takes it for 1."""
    X = np.sqrt(variance) * rng.normal(size=(n, _WIDTH))
    model = SampleMinimaxGaussian(covariance=1).fit(X)
    miss, width = model.location_ @ model.location_, model.covariance_[0, 0]
    total = _WIDTH * variance
    ours = (_WIDTH * np.log(width) + (miss + total) / width - total) / 2
    return ours, miss / 2, model.excess_risk_bound()


def symbols(n: int, rng: Random) -> Risks:
    chances = np.array([0.5, 0.25, 0.15, 0.08, 0.02])
    seen = rng.choice(len(chances), n, p=chances)
    model = SampleMinimaxCategorical(categories=range(len(chances))).fit(seen)
    rules = model.probabilities_, np.bincount(seen, minlength=len(chances)) / n
    ours, plug_in = rel_entr(chances, rules).sum(axis=1)
    return ours, plug_in, model.excess_risk_bound()


_SIZES = (30, 100, 300, 1000)
PROBLEMS: dict[str, tuple[Callable[[int, Random], Risks], tuple[int, ...]]] = {
    "Linear, noise rising with leverage": (partial(linear, 2), _SIZES),
    "Linear, noise falling with leverage": (partial(linear, -0.5), _SIZES),
    "Logistic, well specified": (logistic, _SIZES),
    "Logistic, hard distribution": (hard, (300, 1000, 3000, 10_000)),
    "Gaussian, variance 4 taken for 1": (partial(location, 4), _SIZES),
    "Gaussian, variance 1/4 taken for 1": (partial(location, 0.25), _SIZES),
    "Five symbols": (symbols, _SIZES),
}
