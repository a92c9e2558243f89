"""Numerical code: arrays in, records out. Nothing here validates, warns or prints."""
