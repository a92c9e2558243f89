"""scikit-learn's logistic regression, whose penalty is ``alpha = 1 / C`` from 1.10."""

from typing import Any

from sklearn.linear_model import LogisticRegression


def penalty(C: Any) -> dict[str, Any]:
    """Return the installed release's setting for one ``C``, or an array of them."""
    return {"alpha": 1 / C} if hasattr(LogisticRegression(), "alpha") else {"C": C}


def logistic_regression(C: float = 1.0, **settings: Any) -> LogisticRegression:
    return LogisticRegression(**penalty(C), **settings)
