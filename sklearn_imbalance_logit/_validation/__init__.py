"""Checks of what the caller passes, and the stated limits."""
