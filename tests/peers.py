"""Other libraries' models, under one spelling for all their supported releases."""

from sklearn.linear_model import LogisticRegression


def logistic_regression(C=1.0, **settings):
    """Return scikit-learn's model, which from 1.10 takes ``alpha = 1 / C``."""
    model = LogisticRegression(**settings)
    penalty = {"alpha": 1 / C} if "alpha" in model.get_params() else {"C": C}
    return model.set_params(**penalty)
