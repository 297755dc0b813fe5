"""What a study asks for: config, sizes, the grid and its shards."""
