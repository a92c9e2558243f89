"""Coverage of smooth terms' bands, averaged along each curve."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from sklearn_imbalance_logit import OwenLimitLogisticRegression

SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "line": lambda z: 0.6 * z,
    "bowl": lambda z: 0.3 * np.minimum(z**2, 6),
    "wave": lambda z: 0.7 * np.sin(2 * z),
    "step": lambda z: 1.0 * (z > 0.5),
    "flat": lambda z: 0 * z,
}


def measure(n_events: int, n_fits: int) -> np.ndarray:
    """Return each shape's coverage and mean width, over 100 of the training rows."""
    rng, found = np.random.default_rng(0), []
    for _ in range(n_fits):
        Z = rng.normal(size=(20 * n_events, len(SHAPES)))
        parts = np.array(
            [shape(z) for shape, z in zip(SHAPES.values(), Z.T, strict=True)]
        )
        parts -= parts.mean(axis=1, keepdims=True)
        scores = parts.sum(axis=0)
        level = brentq(lambda a, s=scores: expit(a + s).sum() - n_events, -30, 30)
        X, y = np.exp(Z), rng.logistic(size=len(Z)) < scores + level
        model = OwenLimitLogisticRegression(smooth=True, n_jobs=1).fit(X, y)
        for j, truth in enumerate(parts[:, :100]):
            band = model.effect_curve(j, grid=X[:100, j]).columns
            inside = (band["lower"] <= truth) & (truth <= band["upper"])
            found.append([inside.mean(), np.mean(band["upper"] - band["lower"])])
    return np.reshape(found, (n_fits, len(SHAPES), 2)).mean(axis=0)
