"""Searches, replayed on a finished sweep."""
