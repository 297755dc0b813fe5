"""How near a time must be to the best to count as good as it."""

# Imported repetitions seldom come in independent rounds, which a test for ties needs.
NEAR_BEST = 1.05
