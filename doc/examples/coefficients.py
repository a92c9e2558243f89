"""
A coefficient table and a forest plot
=====================================

Every airline gets a column, though that makes one of them redundant and some airlines
never had a four-hour delay. The table marks both kinds of term.

Delays come together on stormy days, so the flights are grouped by day.
"""

import textwrap
import warnings

import matplotlib.pyplot as plt
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.datasets import load_flight_delays
from sklearn_imbalance_logit.plot import CoefficientDisplay, OverlapDisplay

X = load_flight_delays(as_frame=True).frame
y = X.pop("delayed").map({0: "not late", 1: "very late"})
day = (X["hour"].diff() < -6).cumsum()  # the flights are in order

encode = make_column_transformer(
    (StandardScaler(), ["hour", "temperature", "humidity", "wind_speed"]),
    (OneHotEncoder(sparse_output=False), ["carrier"]),
    verbose_feature_names_out=False,
).set_output(transform="pandas")
with warnings.catch_warnings(record=True, action="always") as caught:
    pipeline = Pipeline([("encode", encode), ("model", OwenLimitLogisticRegression())])
    pipeline.fit(X, y, model__groups=day)
print(textwrap.fill(str(caught[0].message), 80))

# %%
# The summary renders in a notebook, prints as text, and has ``to_pandas()``.

summary = pipeline[-1].summary()
print(summary)

# %%
# An arrow marks an interval that is unbounded on that side.

CoefficientDisplay.from_estimator(pipeline, odds_ratio=True)
plt.show()

# %%
# The limit can be trusted here: the tilted majority looks like the events, and tens of
# thousands of rows carry it.

OverlapDisplay.from_estimator(pipeline, X, y)
plt.show()
