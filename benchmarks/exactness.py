"""Both classifiers against their definitions, on real data."""

import itertools
from functools import partial

import numpy as np
from scipy.special import softmax

from sklearn_imbalance_logit import OwenLimitLogisticRegression, SampleMinimaxClassifier
from tests import reference

from . import data
from .collection import real_sets
from .report import print_table, quietly

_ROWS = 6


def minimax_errors(X: np.ndarray, y: np.ndarray) -> list[float]:
    """Return SMP's worst log-odds error on sampled, extreme and magnified rows."""
    model = SampleMinimaxClassifier().fit(X, y)
    sampled = X[np.random.default_rng(0).choice(len(X), _ROWS)]
    extreme = X[np.argsort(np.abs(data.standardized((X, y))[0]).max(axis=1))[-_ROWS:]]
    exact = partial(reference.minimax, X, y, **reference.rule_of(model))
    return [
        np.abs(model.decision_function(rows) - exact(rows)[0]).max()
        for rows in (sampled, extreme, 100 * sampled)
    ]


def tilt_gap(X: np.ndarray, y: np.ndarray) -> str:
    """Return the gap between the tilted mean and the events', in deviations."""
    model = quietly(OwenLimitLogisticRegression().fit, X, y)
    if model.limit_coef_ is None:
        return "no limit"
    gaps = X[y == 0] - X[y == 1].mean(axis=0)
    tilt = softmax(gaps @ model.limit_coef_[0])
    return f"{np.abs(tilt @ gaps / X.std(axis=0)).max():.0e}"


def main() -> None:
    rows = []
    for name, *raw in itertools.islice(real_sets(), 0, None, 8):
        errors = [minimax_errors(*each) for each in (raw, data.standardized(raw))]
        rows.append(
            [name, *(f"{e:.0e}" for e in np.max(errors, axis=0)), tilt_gap(*raw)]
        )
    header = ["data", "SMP, sampled", "extreme", "× 100", "Owen's tilted mean"]
    print_table("Worst errors, on raw and on standardised columns", header, rows)


if __name__ == "__main__":
    main()
