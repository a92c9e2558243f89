"""Both classifiers against their definitions, and published figures, on real data."""

import argparse
import itertools
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from sklearn_imbalance_logit import OwenLimitLogisticRegression, SampleMinimaxClassifier
from tests import reference

from . import data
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


def entropy_balancing(folder: Path) -> list[list]:
    """Balance the 52 moments of the LaLonde data that empirical_calibration does."""
    frame = pd.read_csv(folder / "lalonde_cps_re78.csv.gz")
    y, outcome = frame.pop("event").to_numpy(), frame.pop("re78").to_numpy()
    frame = frame.assign(u74=frame["re74"] == 0, u75=frame["re75"] == 0).astype(float)
    left_out = "black hisp", "educ nodegree", "re74 re75", "re74 u74", "re75 u75"
    pairs = [p for p in itertools.combinations(frame, 2) if " ".join(p) not in left_out]
    pairs += [("age", "age"), ("educ", "educ")]
    X = np.column_stack([frame, *(frame[a] * frame[b] for a, b in pairs)])
    model = quietly(OwenLimitLogisticRegression(regime="limit").fit, X, y)
    weight = softmax(model.decision_function(X[y == 0]))
    effect = outcome[y == 1].mean() - weight @ outcome[y == 0]
    return [
        ["LaLonde, effective size", f"{1 / (weight @ weight):.2f}", "103.35"],
        ["LaLonde, effect on earnings", f"{effect:.1f}", "1571"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_folder_option(parser)
    folder, rows = parser.parse_args().data, []
    for name, raw in data.real_sets(folder):
        errors = [minimax_errors(*each) for each in (raw, data.standardized(raw))]
        rows.append(
            [name, *(f"{e:.0e}" for e in np.max(errors, axis=0)), tilt_gap(*raw)]
        )
    header = ["data", "SMP, sampled", "extreme", "× 100", "Owen's tilted mean"]
    print_table("Worst errors, on raw and on standardised columns", header, rows)
    if folder and (folder / "lalonde_cps_re78.csv.gz").exists():
        header = ["quantity", "ours", "published"]
        print_table("Entropy balancing", header, entropy_balancing(folder))


if __name__ == "__main__":
    main()
