"""Training rows in blocks, where they live, and what is known of their columns."""
