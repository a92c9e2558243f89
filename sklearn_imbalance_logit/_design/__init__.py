"""From the caller's variables to the terms of a linear model, and back."""
