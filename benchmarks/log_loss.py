"""Five-fold log loss and mean probability on real data, beside other linear models."""

import argparse
from typing import Any

import numpy as np
from firthmodels import FirthLogisticRegression
from joblib import Parallel, delayed
from sklearn.decomposition import PCA
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression, SampleMinimaxClassifier

from . import data
from .peers import penalty
from .report import print_table, quietly


def models() -> dict[str, Any]:
    """Return the models. Owen's alone gets the raw columns, as it needs no scaling."""
    ridge = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    grid = penalty(np.logspace(-3, 2, 6))
    scaled = {
        "LogisticRegression": LogisticRegression(),
        "SMP": SampleMinimaxClassifier(),
        # It refuses redundant columns, and a rotation does not change its fit.
        "Firth": make_pipeline(PCA(1 - 1e-10), FirthLogisticRegression()),
        "tuned ridge": GridSearchCV(ridge, grid, scoring="neg_log_loss", cv=3),
    }
    return {"Owen": OwenLimitLogisticRegression()} | {
        name: make_pipeline(VarianceThreshold(), StandardScaler(), model)
        for name, model in scaled.items()
    }


def evaluate(model: Any, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return the held-out log loss and mean probability, or NaN if a fit fails."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    try:
        chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    except (ValueError, np.linalg.LinAlgError):
        return np.nan, np.nan
    return log_loss(y, chances), chances[:, 1].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_folder_option(parser)
    names, losses, rates, ratios = list(models()), [], [], []
    for name, (X, y) in data.real_sets(parser.parse_args().data):
        jobs = (delayed(quietly)(evaluate, model, X, y) for model in models().values())
        loss, mean = np.transpose(Parallel(-1)(jobs))
        ratios.append(loss / loss[1])
        losses.append([name, f"{loss[1]:.4f}", *_cells(np.delete(ratios[-1], 1))])
        rates.append([name, f"{y.mean():.2%}", *_cells(mean / y.mean())])
    losses.append(["median", "–", *_cells(np.delete(np.nanmedian(ratios, axis=0), 1))])
    title = "LogisticRegression's log loss, and the others' as a multiple of it"
    print_table(title, ["data", names[1], names[0], *names[2:]], losses)
    title = "Mean probability, as a multiple of the true rate"
    print_table(title, ["data", "rate", *names], rates)


def _cells(values: np.ndarray) -> list[str]:
    return ["fails" if np.isnan(value) else f"{value:.2f}" for value in values]


if __name__ == "__main__":
    main()
