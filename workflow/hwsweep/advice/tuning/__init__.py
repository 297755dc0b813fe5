"""`hwsweep tune`: settings for a program, found by running it."""
