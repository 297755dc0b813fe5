"""The baseline ladder."""
