"""The model jobs, one package each, and what they share."""
