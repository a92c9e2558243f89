"""Many small changes to one fit, solved together."""
