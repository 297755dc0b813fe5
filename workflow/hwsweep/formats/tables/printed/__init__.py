"""Tables that were printed to be read by people: aligned with spaces, or ruled."""
