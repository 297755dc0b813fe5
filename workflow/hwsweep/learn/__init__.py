"""The ensemble and its evaluation."""
