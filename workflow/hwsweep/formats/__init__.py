"""Other tools' files, in and out.

A format is a module with `NAME`, `recognises(source)` and `read(source)`. The last yields tables
that share one schema and hold those of the executions' columns that the file gives.
"""
