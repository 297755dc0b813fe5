"""Whether B is faster than A, from their configurations, as docs/reference/compare.md explains."""
