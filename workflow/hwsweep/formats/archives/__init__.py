"""Folders and archives, in and out."""
