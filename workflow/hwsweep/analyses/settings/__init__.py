"""Classifiers for one region's best settings."""
