"""Wide tables of counters, as text or Parquet."""
