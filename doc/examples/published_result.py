"""
From a raw frame to a published result
======================================

Does fog make a four-hour delay more likely, at a given airport and time of day? The
on-time flights are thinned at a rate that differs by airport, which an offset undoes.
Delays come together on bad days, so the errors are clustered by day.
"""

import matplotlib.pyplot as plt
import numpy as np
from formulaic import model_matrix

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.datasets import load_flight_delays
from sklearn_imbalance_logit.plot import CoefficientDisplay

flights = load_flight_delays(as_frame=True).frame
flights = flights.assign(
    airport=np.select(
        [flights.from_jfk == 1, flights.from_lga == 1], ["JFK", "LGA"], "EWR"
    ),
    fog=1 * (flights.visibility < 3),
    # The flights are in order, so a day begins where the hour falls back.
    day=(flights.hour.diff() < -6).cumsum(),
)
rate = flights.airport.map({"EWR": 0.1, "JFK": 0.05, "LGA": 0.2})
kept = (flights.delayed == 1) | (np.random.default_rng(0).random(len(flights)) < rate)
sample = flights.assign(thinning=-np.log(rate))[kept]

# %%
# The model has an intercept of its own, so the formula's is dropped.

design = model_matrix("fog + airport + bs(hour, df=3) + thinning", sample)
model = OwenLimitLogisticRegression(regime="finite", offset="thinning")
model.fit(design.drop(columns="Intercept"), sample.delayed, groups=sample.day)
print(model.summary())

# %%
# Do the airports differ at all?

print(model.wald_test(["airport[T.JFK]", "airport[T.LGA]"]))

# %%
# The risk ratio compares every flight of the year in fog with the same flights without.
# They were not thinned, so their offset is zero.


def every_flight(**changes):
    frame = flights.assign(thinning=0.0, **changes)
    return design.model_spec.get_model_matrix(frame).drop(columns="Intercept")


print(model.compare(every_flight(fog=1), every_flight(fog=0), "ratio"))

# %%
CoefficientDisplay(model.marginal_effects(every_flight())).plot()
plt.show()
