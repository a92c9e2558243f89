"""
Quick start
===========

Which flights leave New York over four hours late? About one in two hundred does.
Fit both classifiers in pipelines, read the coefficient table, and compare held-out
log loss with scikit-learn's logistic regression.
"""

from time import perf_counter

from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression, SampleMinimaxClassifier
from sklearn_imbalance_logit.datasets import load_flight_delays

flights = load_flight_delays()
X_train, X_test, y_train, y_test = train_test_split(
    flights.data, flights.target, stratify=flights.target, random_state=0
)

# %%
# Each model is the last step of an ordinary pipeline.

print(f"{'model':<29}{'log loss':>10}{'mean probability':>18}{'fit':>9}{'score':>9}")
pipelines = []
for model in (
    LogisticRegression(),
    OwenLimitLogisticRegression(),
    SampleMinimaxClassifier(),
):
    start = perf_counter()
    pipelines.append(make_pipeline(StandardScaler(), model).fit(X_train, y_train))
    fitted = perf_counter()
    probability = pipelines[-1].predict_proba(X_test)[:, 1]
    scored = perf_counter()
    print(
        f"{type(model).__name__:<29}{log_loss(y_test, probability):>10.5f}"
        f"{probability.mean():>18.5f}{fitted - start:>7.2f} s{scored - fitted:>7.2f} s"
    )
print(f"{len(y_test):,} held-out flights, of which {y_test.mean():.5f} were late.\n")

# %%
# The Owen model also gives a table. The columns were standardised, so each odds
# ratio is for one standard deviation.

print(pipelines[1][-1].summary(feature_names=flights.feature_names))
