"""Probing a node, building regions and running them."""
