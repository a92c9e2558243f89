"""Losses and penalties, their optima, and how one row moves those."""
