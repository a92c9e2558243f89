"""
From a raw frame to curves and reason codes
===========================================

Smooth terms need no scaling, encoding or tuning. Fit them to a tenth of the flights,
see what each variable does, and say why the riskiest of the other flights are so.
"""

import matplotlib.pyplot as plt
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.datasets import load_flight_delays
from sklearn_imbalance_logit.plot import EffectCurveDisplay

X, y = load_flight_delays(return_X_y=True, as_frame=True)
airport = (X.pop("from_jfk") + 2 * X.pop("from_lga")).map(
    {0: "EWR", 1: "JFK", 2: "LGA"}
)
X, X_new, y, y_new = train_test_split(
    X.assign(airport=airport), y, train_size=0.1, random_state=0
)

model = OwenLimitLogisticRegression(smooth=True).fit(X, y)
linear = OwenLimitLogisticRegression(C="auto").fit(X, y)
for name, each in (("smooth", model), ("linear", linear)):
    print(f"{name}: held-out log loss {log_loss(y_new, each.predict_proba(X_new)):.5f}")
print(model.summary())

# %%
# Each curve is a variable's part in the log-odds, against its own values.

_, axes = plt.subplots(1, 4, figsize=(11, 2.8), sharey=True, layout="constrained")
for name, ax in zip(
    ("hour", "temperature", "visibility", "airport"), axes, strict=True
):
    EffectCurveDisplay.from_estimator(model, name, ax=ax)
    ax.label_outer()
plt.show()

# %%
# A row's reason codes are the variables that raise its log-odds the most.

riskiest = X_new.iloc[model.decision_function(X_new).argsort()[-3:]]
for row, parts in model.explain(riskiest).iterrows():
    values = riskiest.round(2).loc[row]
    reasons = (f"{k} = {values[k]} ({v:+.1f})" for k, v in parts.nlargest(3).items())
    print(f"flight {row}:", ", ".join(reasons))
