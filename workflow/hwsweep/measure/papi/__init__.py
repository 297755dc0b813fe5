"""Which PAPI events count on this node, and in which groups."""
