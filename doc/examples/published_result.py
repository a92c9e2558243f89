"""
From a raw frame to a published result
======================================

Does fog make a four-hour delay more likely, at a given airport and time of day? The
on-time flights are thinned at a rate that differs by airport, which an offset undoes.
Delays come together on bad days, so the errors are clustered by day.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.datasets import load_flight_delays
from sklearn_imbalance_logit.plot import CoefficientDisplay

X, y = load_flight_delays(return_X_y=True, as_frame=True)
airport = (X.from_jfk + 2 * X.from_lga).map({0: "EWR", 1: "JFK", 2: "LGA"})
flights = X.assign(airport=airport, fog=X.visibility < 3, thinning=0.0)
day = (X.hour.diff() < -6).cumsum()  # a day begins where the hour falls back
rate = airport.map({"EWR": 0.1, "JFK": 0.05, "LGA": 0.2})
kept = (y == 1) | (np.random.default_rng(0).random(len(y)) < rate)

model = OwenLimitLogisticRegression(
    formula="fog + airport + bs(hour, df=3)", offset="thinning", regime="finite"
)
model.fit(flights.assign(thinning=-np.log(rate))[kept], y[kept], groups=day[kept])
print(model.summary().to_markdown(), model.anova(), sep="\n\n")

# %%
# Effects are averaged over every flight of the year, so the offset is zero.

print(model.compare(flights.assign(fog=1), flights.assign(fog=0), "ratio"))
CoefficientDisplay(model.marginal_effects(flights)).plot()
plt.show()
