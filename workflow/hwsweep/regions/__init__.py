"""What is measured: the built-in regions and the user's own."""
