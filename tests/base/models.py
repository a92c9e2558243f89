"""One small fitted model for each shape that saved state can take.

After raising the format number, ``python -m tests.base.models`` adds a folder
of them, with their outputs. The folders of earlier formats never change.
"""

import pickle
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import sklearn_imbalance_logit as package
from sklearn_imbalance_logit._base.state import FORMAT_VERSION
from tests import samples

SAVED = Path(__file__).parent / "saved"
_METHODS = (
    "predict",
    "predict_proba",
    "predict_proba_interval",
    "predict_proba_bounds",
    "score_samples",
)


class Subclass(package.SampleMinimaxClassifier):
    """It keeps attributes of its own, some of them private."""

    def fit(self, X, y):
        self.mean_ = X.mean(axis=0)
        self._table = sparse.csc_array([[0.0, 1.0, 3.0], [0.0, 2.0, 0.0]])
        self._notes = {"record": "own", "pair": (1, 2)}, "text"
        super().fit(X, y)
        self.late_ = True
        return self


def build():
    """Return each model, by name, with rows to score."""
    Owen, Minimax = package.OwenLimitLogisticRegression, package.SampleMinimaxClassifier
    Regressor, rng = package.SampleMinimaxRegressor, np.random.default_rng(0)
    X, y = samples.with_empty_level(700, 40)
    wide, few = rng.normal(size=(12, 250)), np.arange(12) < 4
    unused = sparse.csr_array(np.pad(X, [(0, 0), (0, 300)]))
    far, names = X + np.array([1000, 0, 0]), np.where(y, "a", "b")
    words = sparse.csr_array((wide * (wide > 1))[[*range(11), 0]])
    weight, small = rng.lognormal(size=200) * (np.arange(200) % 7 > 0), slice(200)
    unscaled = wide * np.geomspace(1e-2, 1e6, 250)
    cubic = (2010.0 + np.arange(700)[:, None] % 40) ** [1, 2, 3]
    raw = samples.patients(700)
    raw[0]["x"] = X[:, 0]
    gaps = raw[0].mask(rng.random((700, 4)) < 0.1)
    cases = {
        "owen": (Owen(prevalence=0.01), far, names),
        "owen_separated": (Owen(), *samples.separated(40)),
        "owen_firth": (Owen(firth=True, offset=1), X, y),
        "owen_tuned": (Owen(C="auto"), unused[:, :5], y),
        "owen_cubic": (Owen(), (X[:, :1].round() + 2000) ** [1, 2, 3], y),
        "owen_grouped": (Owen(), far, y, None, np.arange(700) % 30),
        "owen_weighted": (Owen(), far[small], y[small], weight),
        "owen_one_hot": (Owen(C=1), samples.one_hot(np.arange(700) % 3), y),
        "minimax_flagged": (Minimax(C="auto"), np.where(X[:, 2:], [1e6, 0, 1], X), y),
        "owen_formula": (
            Owen(formula="site * treated + bs(age, df=4) + poly(`x`, 2)"),
            *raw,
        ),
        "owen_frame": (Owen(C="auto"), gaps, raw[1]),
        "owen_smooth": (Owen(smooth=True), gaps, raw[1]),
        "minimax_smooth": (Minimax(smooth=True), gaps[small], raw[1][small]),
        "minimax": (Minimax(), far, y),
        "minimax_prior_free": (Minimax(C=np.inf), X[small], y[small]),
        "minimax_separated": (Minimax(C=np.inf), *samples.separated(40)),
        "minimax_wide": (Minimax(), wide, few),
        "minimax_sparse": (Minimax(), unused, y),
        "minimax_sparse_wide": (Minimax(), words, few),
        "minimax_theory": (Minimax(C="theory"), X[small], y[small]),
        "minimax_weighted": (
            Minimax(prevalence=0.01),
            far[small],
            names[small],
            weight,
        ),
        "minimax_no_intercept": (Minimax(fit_intercept=False), X[small], y[small]),
        "minimax_auto": (Minimax(C="auto", offset=1), far, y),
        "minimax_auto_sparse": (Minimax(C="auto"), unused, y),
        "minimax_papers_rule": (Minimax(calibrate=False), X[small], y[small]),
        "minimax_unscaled_wide": (Minimax(), unscaled, few),
        "minimax_cubic": (Minimax(C=1e6), cubic, y),
        "regressor_unscaled_wide": (
            Regressor(noise_std=1),
            unscaled[:, 1:],
            wide[:, 0],
        ),
        "regressor_cubic": (Regressor(alpha=0), cubic, X[:, 0]),
        "regressor": (Regressor(), X[:, 1:], X[:, 0]),
        "regressor_wide": (Regressor(), wide[:, 1:40], wide[:, 0]),
        "regressor_row_span": (Regressor(), wide[:, 1:], wide[:, 0]),
        "regressor_sparse": (Regressor(), unused[:, 1:], X[:, 0]),
        "regressor_redundant": (Regressor(alpha=0), far[:, [0, 2, 2]], X[:, 1]),
        "gaussian": (package.SampleMinimaxGaussian(), X, None),
        "gaussian_singular": (package.SampleMinimaxGaussian(), X[:, [0, 1, 1]], None),
        "categorical": (package.SampleMinimaxCategorical(), np.c_[list("abca")], None),
    }
    return {
        name: (samples.fit_quietly(model, *data), data[0][:12])
        for name, (model, *data) in cases.items()
    }


def build_meta():
    """Return the meta-classifier, which is saved with its scikit-learn estimator."""
    X, y = samples.gaussian(50, 10)
    return package.SampleMinimaxMetaClassifier(LogisticRegression()).fit(X, y), X[:3]


def outputs(model, X):
    """Return all that a model can say of some rows."""
    results = {
        name: getattr(model, name)(X) for name in _METHODS if hasattr(model, name)
    }
    if hasattr(model, "conf_int"):
        results |= {"conf_int": model.conf_int(), "covariance": model.covariance()}
        table = model.summary().columns
        results |= {
            key: table[key] for key in ("p_value", "importance") if key in table
        }
    if isinstance(model, package.SampleMinimaxRegressor):
        results["deviation"] = model.predict(X, return_std=True)[1]
    return results


if __name__ == "__main__":
    folder = SAVED / f"format_{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    for name, (model, X) in build().items():
        rows = X.toarray() if sparse.issparse(X) else X
        # A frame's own pickle would tie the file to one release of pandas.
        plain = rows.to_dict("list") if hasattr(rows, "iloc") else rows
        saved = model, plain, outputs(model, rows)
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(saved))
