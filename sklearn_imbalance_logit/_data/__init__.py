"""Rows in blocks, their statistics, and the coordinates in which a fit reads them."""
