"""Identifying regions on a platform that the model has never seen."""
