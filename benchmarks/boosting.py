"""The boosted models that the smooth terms are compared with."""

from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.model_selection import StratifiedKFold


class TunedLightGBM:
    """The mean of five early-stopped folds, at the better of 3 and 12 leaves."""

    def __init__(self, n_jobs: int = 1) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: np.ndarray) -> Self:
        text = X.select_dtypes(exclude=["number", "bool"])
        self.types = {name: text[name].astype("category").dtype for name in text}
        rows = lightgbm.Dataset(X.astype(self.types), y, free_raw_data=False)
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        settings = {"objective": "binary", "learning_rate": 0.05, "verbose": -1}
        searches = [
            lightgbm.cv(
                settings | {"num_leaves": leaves, "num_threads": self.n_jobs},
                rows,
                2000,
                folds,
                callbacks=[lightgbm.early_stopping(50, verbose=False)],
                return_cvbooster=True,
            )
            for leaves in (3, 12)
        ]
        best = min(searches, key=lambda each: each["valid binary_logloss-mean"][-1])
        self.boosters = best["cvbooster"]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        X = X.astype(dict.fromkeys(self.types, "category"))
        chances = np.mean(self.boosters.predict(X, num_threads=self.n_jobs), axis=0)
        return np.column_stack([1 - chances, chances])


def explainable_boosting() -> Any:
    """Return interpret's model, with 4 bags in place of 14 to save time."""
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(outer_bags=4, n_jobs=1, random_state=0)
