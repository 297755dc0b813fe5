"""What offloading to a GPU gains."""
