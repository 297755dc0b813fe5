"""The jobs that write figures and the report, and what an export may show."""
