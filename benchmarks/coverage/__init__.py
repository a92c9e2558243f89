"""How often the 95% intervals hold the truth, and how wide they are."""
