"""An opened study: its regions, its imports, and what its store holds of its plan."""
