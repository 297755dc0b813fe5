"""The output of perf, LIKWID, PAPI and Caliper."""
