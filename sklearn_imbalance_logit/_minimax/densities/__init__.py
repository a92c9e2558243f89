"""Sample Minimax Predictors without features."""
