"""Sweeping users' programs."""
