"""The logistic Sample Minimax Predictor."""
