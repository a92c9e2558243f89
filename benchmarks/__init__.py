"""Measurements. Run each from the top of a clone, as ``python -m benchmarks.NAME``."""
