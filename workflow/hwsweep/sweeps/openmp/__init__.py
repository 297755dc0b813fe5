"""Sweeping OpenMP regions in the harness."""
