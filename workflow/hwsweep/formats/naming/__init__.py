"""Which files to read, and what their names say of their executions."""
