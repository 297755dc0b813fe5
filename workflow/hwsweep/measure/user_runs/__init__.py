"""Running a user's program as their own run, and seeing what it reads and writes."""
