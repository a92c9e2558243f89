"""Held-out log loss and mean probability, on real rare-event sets and on wide data.

Each set is cut into five stratified folds. It is fitted with all its training events,
and again with only 15 of them; the held-out events are then weighted down to match.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from firthmodels import FirthLogisticRegression
from joblib import Memory, Parallel, delayed
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils import resample

from sklearn_imbalance_logit import OwenLimitLogisticRegression, SampleMinimaxClassifier

from . import collection, data
from .report import print_table, quietly

FEW_EVENTS = 15
# A set is trivially separable if the plug-in has under this share of a constant's loss.
SEPARABLE = 0.08
MOST_ROWS = 40_000
# Of a set with more values than this, only two folds are held out.
LARGE = 400_000
# SMP refits for each row, so of wide data no more majority rows are scored than this.
MOST_SCORED, WIDE = 1000, 300

PLUG_IN, SEARCH = "LogisticRegression", "LogisticRegressionCV"
SMP, SMP_AUTO, OWEN, OWEN_AUTO = "SMP", 'SMP, C="auto"', "Owen", 'Owen, C="auto"'
OURS = SMP, SMP_AUTO, OWEN, OWEN_AUTO
REAL_RATIOS = [
    (SMP, PLUG_IN),
    (OWEN, PLUG_IN),
    (SMP_AUTO, SEARCH),
    (OWEN_AUTO, SEARCH),
    ("Firth", SEARCH),
    ("boosting", SEARCH),
]
WIDE_RATIOS = [(SMP_AUTO, SEARCH), (OWEN_AUTO, SEARCH)]

# For each set and model: the log loss, and the mean probability over the training rate.
Results = dict[str, dict[str, np.ndarray]]


def make_model(name: str, is_sparse: bool) -> Any:
    """Return a model, behind a scaler if it needs one."""
    # Standardising sparse columns magnifies the rare ones, which would flatter us.
    scaler = MaxAbsScaler() if is_sparse else StandardScaler()
    scaled = partial(make_pipeline, VarianceThreshold(), scaler)
    return {
        "constant": lambda: DummyClassifier(),
        PLUG_IN: lambda: scaled(LogisticRegression()),
        SEARCH: lambda: scaled(LogisticRegressionCV(scoring="neg_log_loss")),
        # It refuses redundant columns, and a rotation does not change its fit.
        "Firth": lambda: scaled(PCA(1 - 1e-10), FirthLogisticRegression()),
        "boosting": lambda: HistGradientBoostingClassifier(random_state=0),
        SMP: lambda: scaled(SampleMinimaxClassifier()),
        SMP_AUTO: lambda: SampleMinimaxClassifier(C="auto"),
        OWEN: lambda: OwenLimitLogisticRegression(intervals=False),
        OWEN_AUTO: lambda: OwenLimitLogisticRegression(C="auto", intervals=False),
    }[name]()


def splits(X: Any, y: np.ndarray, few: bool) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield training rows, held-out rows, and weights that give both one event rate."""
    rows = np.arange(len(y))
    if len(y) > MOST_ROWS:
        rows = resample(
            rows, replace=False, n_samples=MOST_ROWS, stratify=y, random_state=0
        )
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(rows, y[rows])
    for fold in islice(folds, 2 if X.size > LARGE or sparse.issparse(X) else 5):
        train, test = (rows[part] for part in fold)
        train, kept = _thinned(train, y == 1, FEW_EVENTS if few else len(y))
        test, scored = _thinned(
            test, y == 0, MOST_SCORED if X.shape[1] > WIDE else len(y)
        )
        yield train, test, np.where(y[test], kept, 1 / scored)


def _thinned(
    rows: np.ndarray, among: np.ndarray, most: int
) -> tuple[np.ndarray, float]:
    """Keep at most so many rows of one class, and return the share kept."""
    some = np.random.default_rng(0).permutation(rows[among[rows]])
    return np.setdiff1d(rows, some[most:]), min(most / len(some), 1)


def evaluate(name: str, X: Any, y: np.ndarray, few: bool) -> np.ndarray:
    """Return the log loss, and the mean probability over the training rate."""
    results = []
    for train, test, weight in splits(X, y, few):
        try:
            model = make_model(name, sparse.issparse(X)).fit(X[train], y[train])
        except (ValueError, np.linalg.LinAlgError):
            if name in OURS:
                raise
            return np.full(2, np.nan)
        chance = model.predict_proba(X[test])[:, 1]
        loss = log_loss(y[test], chance, sample_weight=weight)
        results.append((loss, np.average(chance, weights=weight) / y[train].mean()))
    return np.mean(results, axis=0)


def measure(sets: list, ratios: list, few: bool, memory: Memory) -> Results:
    """Evaluate every model of some ratios. The peers' results may be remembered."""
    names = list(dict.fromkeys(name for pair in ratios for name in pair))
    runs = {
        name: evaluate if name in OURS else memory.cache(evaluate) for name in names
    }
    jobs = (
        delayed(quietly)(runs[name], name, X, y, few)
        for _, X, y in sets
        for name in names
    )
    results = iter(Parallel(-1)(jobs))
    return {title: {name: next(results) for name in names} for title, *_ in sets}


def is_separable(X: Any, y: np.ndarray) -> bool:
    plug_in, constant = (
        quietly(evaluate, name, X, y, False)[0] for name in (PLUG_IN, "constant")
    )
    return plug_in < SEPARABLE * constant


def summary(results: Results, name: str, peer: str, separable: set[str]) -> list[str]:
    """Summarise a model's ratios of log loss, and its mean probability on every set."""
    titles = [title for title in results if title not in separable]
    ratios = np.array(
        [results[each][name][0] / results[each][peer][0] for each in titles]
    )
    rates = [result[name][1] for result in results.values()]
    return [
        f"{name} ÷ {peer}",
        str(np.isfinite(ratios).sum()),
        f"{np.exp(np.nanmean(np.log(ratios))):.3f}",
        f"{np.nanmedian(ratios):.3f}",
        f"{np.nanmax(ratios):.3f}",
        titles[np.nanargmax(ratios)],
        f"{np.nanmin(rates):.2f} to {np.nanmax(rates):.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_folder_option(parser)
    parser.add_argument(
        "--cache",
        type=Path,
        metavar="FOLDER",
        help="keep the peers' results here, so that later runs fit only our models",
    )
    options = parser.parse_args()
    memory = Memory(options.cache, verbose=0)
    real = quietly(list, collection.real_sets(options.data))
    separable = {name for name, X, y in real if memory.cache(is_separable)(X, y)}
    header = ["log loss", "sets", "geometric mean", "median", "worst", "worst set"]
    for kind, sets, ratios in (
        ("Real sets", real, REAL_RATIOS),
        ("Wide data", list(collection.wide_sets()), WIDE_RATIOS),
    ):
        for few, events in ((False, "all"), (True, FEW_EVENTS)):
            results = measure(sets, ratios, few, memory)
            print_table(
                f"{kind}, with {events} training events",
                [*header, "mean probability ÷ rate"],
                [summary(results, *pair, separable) for pair in ratios],
            )


if __name__ == "__main__":
    main()
