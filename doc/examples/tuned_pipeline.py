"""
Grid search and a tuned threshold
=================================

Encode a data frame, choose the penalty by cross-validation, and then choose the
probability above which to raise an alert.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import (
    GridSearchCV,
    TunedThresholdClassifierCV,
    train_test_split,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.datasets import load_flight_delays

X = load_flight_delays(as_frame=True).frame
y = X.pop("delayed")
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# Small airlines are pooled, so that every level has events.
encode = make_column_transformer(
    (OneHotEncoder(min_frequency=0.01), ["carrier"]),
    (SplineTransformer(n_knots=4), ["hour", "temperature"]),
    remainder=StandardScaler(),
)
pipeline = Pipeline([("encode", encode), ("model", OwenLimitLogisticRegression())])
search = GridSearchCV(
    pipeline, {"model__C": [0.001, 0.1, 10]}, scoring="neg_log_loss", cv=3
).fit(X_train, y_train)
for settings, score in zip(
    search.cv_results_["params"], search.cv_results_["mean_test_score"], strict=True
):
    print(f"C={settings['model__C']:<6} log loss {-score:.5f}")

# %%
# Hardly any flight is more likely late than not, so a threshold of one half raises
# almost no alerts. Tune it for the measure that you care about.

alerts = TunedThresholdClassifierCV(
    search.best_estimator_,
    scoring="balanced_accuracy",
    thresholds=np.geomspace(0.001, 0.1, 30),
    cv=3,
).fit(X_train, y_train)

ConfusionMatrixDisplay.from_estimator(
    alerts, X_test, y_test, display_labels=["not late", "late"], normalize="true"
).ax_.set_title(f"Alerts above a probability of {alerts.best_threshold_:.4f}")
plt.show()
