"""The executions: append, compact, read."""
