"""Whether B is faster than A, from their configurations. docs/comparing.md has the method."""
