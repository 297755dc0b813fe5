"""What the installed hyperfine, Google Benchmark and perf write, in each of their forms."""

import json
import subprocess

import pytest

from hwsweep.errors import HwsweepError
from testbed.capabilities import needs
from testbed.imports import imported

BENCHMARKS = """
#include <benchmark/benchmark.h>

static void fill(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(state.range(0) * 1e-6);
  state.SetBytesProcessed(state.iterations() * 4096);
}
BENCHMARK(fill)->Args({250, 4})->Args({500, 4})->ArgNames({"", "block"})
    ->UseManualTime()->Iterations(5)->Repetitions(2)->Unit(benchmark::kMicrosecond);

static void fail(benchmark::State& state) { state.SkipWithError("no memory"); }
BENCHMARK(fail)->Threads(2);

BENCHMARK_MAIN();
"""


def run(folder, *command):
    both = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=folder, check=True, **both).stdout


@needs("hyperfine")
def test_hyperfine(tmp_path):
    forms = ("json", "csv", "markdown", "asciidoc", "orgmode")
    exports = [f"--export-{form}={form}" for form in forms]
    scan = ["-L", "threads", "1,2", "sleep 0.01{threads}", "test 1 = {threads}"]
    text = run(tmp_path, "hyperfine", "-Ni", "--runs=2", "--style=color", *exports, *scan)
    (tmp_path / "text").write_bytes(text)
    results = json.loads((tmp_path / "json").read_text())["results"]

    rows = imported(tmp_path / "json")
    assert list(rows["region"]) == (["sleep 0.01{threads}"] * 2 + ["test 1 = {threads}"] * 2) * 2
    assert list(rows["param.threads"]) == [1] * 4 + [2] * 4
    assert list(rows["status"]) == ["ok"] * 6 + ["run_failed"] * 2
    assert list(rows["time_s"][:6]) == [time for each in results[:3] for time in each["times"]]
    for form in (*forms[1:], "text"):
        means = [each["mean"] for each in results[:3]]
        assert list(imported(tmp_path / form)["time_s"][:3]) == pytest.approx(means, abs=6e-4)


@pytest.mark.slow
@needs("google benchmark")
def test_google_benchmark(tmp_path):
    (tmp_path / "fill.cc").write_text(BENCHMARKS)
    run(tmp_path, "g++", "fill.cc", "-o", "fill", "-lbenchmark", "-pthread")
    for option in ("format=json", "format=csv", "color=true", "counters_tabular=true"):
        (tmp_path / "out").write_bytes(run(tmp_path, "./fill", f"--benchmark_{option}"))
        rows = imported(tmp_path / "out")
        assert list(rows["region"]) == ["fill"] * 4 + ["fail"]
        assert list(rows["error"].dropna()) == ["no memory"]
        assert list(rows["param.threads"].dropna()) == [2]
        rows = rows[:4]
        assert list(rows["size"]) == ["250", "250", "500", "500"]
        assert list(rows["param.block"]) == [4] * 4
        assert list(rows["time_s"]) == pytest.approx([250e-6] * 2 + [500e-6] * 2)
        moved = rows["metric.bytes_per_second"] * rows["time_s"]
        assert list(moved) == pytest.approx([4096] * 4, rel=1e-4)


@needs("perf", "perf events")
def test_the_forms_of_perf_stat_agree(tmp_path):
    counts = []
    for form in ([], ["-x,"], ["-j"]):
        events = ["-e", "task-clock,page-faults,duration_time"]
        run(tmp_path, "perf", "stat", *form, *events, "-o", "out", "sleep", "0.05")
        (row,) = imported(tmp_path / "out").iloc
        assert 0.05 <= row["time_s"] < 20
        # The text has the user and system times without being asked.
        counts.append(row.filter(regex=r"^counter\.(?!user_time|system_time)"))
    text = counts[0]
    for other in counts:
        assert list(other.index) == list(text.index)
        (faults,), (seconds,) = other.filter(like="page-faults"), other.filter(like="task-clock")
        assert faults == pytest.approx(text.filter(like="page-faults").item(), rel=0.5)
        # In milliseconds, it would be more.
        assert 0 < seconds < 0.1


@needs("perf", "perf events")
def test_the_samples_of_perf_record_are_refused(tmp_path):
    sampling = ["-N", "--no-bpf-event", "-e", "page-faults", "-c1"]
    run(tmp_path, "perf", "record", *sampling, "-o", "perf.data", "true")
    for command in ("report", "script"):
        (tmp_path / command).write_bytes(run(tmp_path, "perf", command, "-i", "perf.data"))
    for name in ("perf.data", "report", "script"):
        with pytest.raises(HwsweepError, match="Count with perf stat"):
            imported(tmp_path / name)
