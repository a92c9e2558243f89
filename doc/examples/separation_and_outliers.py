"""
SMP against the plug-in
=======================

Where the data cannot rule a label out, the plug-in often does so anyway. SMP does not.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import SampleMinimaxClassifier
from sklearn_imbalance_logit.plot import RefitBoundsDisplay

# %%
# Separated classes
# -----------------
# Petal length tells one kind of iris from the others without error. Anywhere in the gap
# between the classes, either label can be fitted perfectly, and SMP says one half. The
# plug-in has no finite fit at all, and is drawn with a weak prior.

iris = load_iris(as_frame=True)
X = iris.data[["petal length (cm)"]]
model = SampleMinimaxClassifier(C=np.inf)
model.fit(X, np.where(iris.target == 0, "setosa", "other"))

grid = X.head(100).copy()
grid[:] = np.linspace(1, 4, 100)[:, None]
RefitBoundsDisplay.from_estimator(model, grid, feature="petal length (cm)")
plt.show()

# %%
# Outliers
# --------
# Now one held-out tumour in twenty has a measurement in the wrong units, 100 times too
# large. The plug-in is sure of those rows, and often wrong.

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
spoiled, rows = X_test.copy(), np.arange(0, len(X_test), 20)
spoiled[rows, np.random.default_rng(0).integers(X.shape[1], size=len(rows))] *= 100

print(f"{'log loss':<24}{'clean':>8}{'spoiled':>9}")
for name, model in {
    "LogisticRegression": LogisticRegression(),
    "SMP": SampleMinimaxClassifier(),
    "SMP, calibrate=False": SampleMinimaxClassifier(calibrate=False),
}.items():
    pipeline = make_pipeline(StandardScaler(), model).fit(X_train, y_train)
    clean, dirty = (
        log_loss(y_test, pipeline.predict_proba(T)) for T in (X_test, spoiled)
    )
    print(f"{name:<24}{clean:>8.3f}{dirty:>9.3f}")
