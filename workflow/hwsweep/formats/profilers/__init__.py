"""Profilers' output."""
