"""Sample Minimax Predictors."""
