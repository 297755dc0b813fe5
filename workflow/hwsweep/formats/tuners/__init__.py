"""Autotuners' results."""
