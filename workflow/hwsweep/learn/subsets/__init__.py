"""Searching for the fewest counters, for `MinimalCounterSet` and the minimal analysis."""
