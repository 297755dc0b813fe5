"""What benchmark harnesses write."""
