"""Planning, probing and collecting."""
