"""Identifying a region from its counters."""
