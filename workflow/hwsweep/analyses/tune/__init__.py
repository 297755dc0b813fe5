"""Advice for regions that the model has never seen."""
