"""
Down-sampled negatives
======================

Keep every late flight, but only one in twenty of the others. Without ``prevalence``,
the probabilities are those of the sample. With it, they are the population's.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.model_selection import train_test_split

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.datasets import load_flight_delays

X, y = load_flight_delays(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(
    X, y, test_size=0.5, stratify=y, random_state=0
)
kept = (y_train == 1) | (np.random.default_rng(0).random(len(y_train)) < 0.05)

_, ax = plt.subplots(layout="constrained")
for name, prevalence in (("uncorrected", None), ("with prevalence", y_train.mean())):
    model = OwenLimitLogisticRegression(regime="finite", prevalence=prevalence)
    chances = model.fit(X_train[kept], y_train[kept]).predict_proba(X_test)[:, 1]
    print(f"{name}: mean probability {chances.mean():.4f}, true {y_test.mean():.4f}")
    seen, predicted = calibration_curve(y_test, chances, n_bins=8, strategy="quantile")
    ax.loglog(predicted, seen, "o-", label=name)
ax.plot([5e-4, 0.03], [5e-4, 0.03], "k--", label="perfect")
ax.set(xlabel="Predicted probability", ylabel="Share of held-out flights late")
ax.legend()
plt.show()
