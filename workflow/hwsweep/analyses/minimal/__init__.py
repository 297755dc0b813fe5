"""The fewest counters that will do."""
