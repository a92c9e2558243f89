"""Covariances, intervals, tests and tables."""
