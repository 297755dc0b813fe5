"""What the missing measurements will cost, in node-hours and disk."""
