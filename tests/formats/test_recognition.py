"""Files that hold more than one tool's output. They are made up."""

from testbed.imports import imported_text

PERF = """
 Performance counter stats for './solve':

     6,100,000,000      cycles

       3.100000000 seconds time elapsed
"""


def test_a_profiler_is_found_after_megabytes_of_the_program_s_output():
    assert imported_text("step 1, 0.5\n" * 200_000 + PERF)["time_s"].tolist() == [3.1]


def test_what_else_a_log_holds_is_named():
    benchmarks = "Benchmark   Time   CPU   Iterations\nBM_fill/8   12.5 ns   12.4 ns   1000\n"
    assert "also holds Google Benchmark's" in imported_text(benchmarks + PERF).attrs["notes"]
    assert "also holds a table" in imported_text("kernel,time_s\na,2\n" + PERF).attrs["notes"]
    assert "also holds" not in imported_text("done\n" + PERF).attrs["notes"]
