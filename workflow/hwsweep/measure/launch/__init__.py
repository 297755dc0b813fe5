"""Starting one whole run of a program, and measuring it from outside."""
