"""Sweeping GPU kernels."""
