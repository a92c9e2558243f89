"""
How many majority rows are enough?
==================================

Majority rows are plentiful, but not free. Fit a small pilot, ask how many would pin
every slope to within 0.05 of the limit, and check the answer on fresh subsamples.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.preprocessing import scale

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.datasets import load_flight_delays
from sklearn_imbalance_logit.theory import required_majority_size

X, y = load_flight_delays(return_X_y=True)
X, rng = scale(X), np.random.default_rng(0)
events, majority = np.flatnonzero(y == 1), np.flatnonzero(y == 0)


def fit_with(n_majority):
    rows = np.append(events, rng.choice(majority, n_majority))
    return OwenLimitLogisticRegression(regime="limit").fit(X[rows], y[rows])


needed = required_majority_size(fit_with(5000), precision=0.05)
full = OwenLimitLogisticRegression(regime="limit").fit(X, y)
errors = [fit_with(needed).coef_[0] - full.coef_[0] for _ in range(100)]
worst = (np.abs(errors) <= 0.05).mean(axis=0).min()
print(f"{needed:,} rows are needed. The worst slope is within 0.05 in {worst:.0%}.")

# %%
# More majority rows shrink only the conditional interval. The population's is soon set
# by the 1,524 events alone. With few majority rows, the intervals' small-sample
# corrections make them somewhat wider than the formula promises.

sizes = [3000, 10_000, 30_000, 100_000, 300_000]
models = [[fit_with(size) for _ in range(15)] for size in sizes]
_, ax = plt.subplots(layout="constrained")
for kind in ("population", "conditional"):
    widths = [[np.ptp(m.conf_int(kind=kind), axis=1) for m in ms] for ms in models]
    ax.loglog(sizes, np.median(widths, axis=1).max(axis=1) / 2, "o-", label=kind)
ax.axvline(needed, color="k", linestyle="--", label="rows needed for 0.05")
ax.set(xlabel="Majority rows", ylabel="Median 95% half-width, of the worst slope")
ax.legend()
plt.show()
