"""Finding and measuring the parallel regions of a user's program."""
