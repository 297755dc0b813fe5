"""What rules and commands call."""
