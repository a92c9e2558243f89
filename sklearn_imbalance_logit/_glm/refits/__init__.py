"""Refits that each add one row to a logistic fit, to within a stated error."""
