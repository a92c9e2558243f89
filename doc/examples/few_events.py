"""
Twenty events in 384 columns
============================

Text embeddings have hundreds of columns, and a rare class may have only a few examples.
An ordinary fit separates them, and then expects too few events among new rows. The
paper's SMP goes the other way, to even odds. The calibrated default does neither.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from sklearn_imbalance_logit import SampleMinimaxClassifier

# One row in a hundred is an event, and only ten of the columns say anything about it.
rng = np.random.default_rng(0)
X, y = rng.normal(size=(4000, 384)), np.arange(4000) % 100 == 0
X[y, :10] += 1
X_train, X_test, y_train, y_test = X[:2000], X[2000:], y[:2000], y[2000:]

models = {
    "a constant": DummyClassifier(),
    "LogisticRegression": LogisticRegression(),
    "SMP, calibrate=False": SampleMinimaxClassifier(calibrate=False),
    "SMP": SampleMinimaxClassifier(),
    'SMP, C="auto"': SampleMinimaxClassifier(C="auto"),
}
chances = {
    name: model.fit(X_train, y_train).predict_proba(X_test)[:, 1]
    for name, model in models.items()
}
print(f"{'model':<22}{'log loss':>10}{'expected events':>17}")
for name, chance in chances.items():
    print(f"{name:<22}{log_loss(y_test, chance):>10.4f}{chance.sum():>17.1f}")
print(f"There were {y_test.sum()} events among the {len(y_test):,} new rows.")

# %%
# Leave-one-out chose all three settings, from the training rows alone.

tuned = models['SMP, C="auto"']
print(f"C_={tuned.C_:.3g}, caution_={tuned.caution_:.3g}, shift_={tuned.shift_:.2f}")

# %%
# Going down the new rows from the most probable, a calibrated model's running total of
# probability should keep up with the count of events.

names = ["LogisticRegression", "SMP, calibrate=False", "SMP"]
_, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for ax, name in zip(axes, names, strict=True):
    order, ranks = np.argsort(-chances[name]), np.arange(1, len(y_test) + 1)
    ax.plot(ranks, y_test[order].cumsum(), color="black", label="seen")
    ax.plot(ranks, chances[name][order].cumsum(), label="expected")
    ax.set(title=name, xscale="log", xlabel="Most probable rows", ylim=(0, 40))
axes[0].set_ylabel("Events")
axes[0].legend()
plt.show()
