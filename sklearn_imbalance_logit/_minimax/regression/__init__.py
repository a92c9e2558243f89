"""The Gaussian linear Sample Minimax Predictor."""
