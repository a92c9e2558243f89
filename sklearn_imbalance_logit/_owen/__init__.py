"""The infinitely imbalanced limit of logistic regression."""
