"""`hwsweep compare`: from two names to their rows in the stores, and on to a comparison."""
