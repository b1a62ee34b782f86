"""Stage 6: from evidence to the chance of a false alarm, and to a kind."""
