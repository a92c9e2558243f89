"""The boundary with the caller: validation, limits, progress and saved state."""
