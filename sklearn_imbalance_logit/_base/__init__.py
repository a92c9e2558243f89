"""What the estimators share: the classifier's methods, progress and saved state."""
