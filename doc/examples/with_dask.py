"""
Fitting from Parquet files with Dask
====================================

The rows stay with the workers, and the answer is the one that a fit in memory gives.
This runs on Dask's threads. Open a ``distributed.Client`` first to use a cluster.
"""

import tempfile

import dask.dataframe as dd
import numpy as np

from sklearn_imbalance_logit import OwenLimitLogisticRegression
from sklearn_imbalance_logit.datasets import load_flight_delays

flights = load_flight_delays(as_frame=True)

with tempfile.TemporaryDirectory() as folder:
    dd.from_pandas(flights.frame, npartitions=8).to_parquet(folder)
    frame = dd.read_parquet(folder)
    X, y = frame[flights.feature_names], frame["delayed"]

    model = OwenLimitLogisticRegression().fit(X, y)
    chances = model.predict_proba(X)[:, 1]  # nothing is computed yet
    print(f"Mean probability: {chances.mean().compute():.5f}")

in_memory = OwenLimitLogisticRegression().fit(flights.data, flights.target)
gap = np.abs(model.conf_int() / in_memory.conf_int() - 1).max()
print(f"The intervals differ from those in memory by a share of {gap:.0e}.")

# %%
model.summary()
