"""Importing a SYNTHETIC table of 1 GB, against pyarrow's reading of it."""

import os
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.bench_scale import seconds_and_gigabytes
from benchmarks.common import report
from testbed.studies import BIN

BYTES = float(os.environ.get("HWSWEEP_BENCH_BYTES", 1e9))
ROWS = 50_000
GROUPS, COUNTERS = 12, 48
# Without Python's start, which the import's time includes.
READ = """
import sys, time, pathlib, pyarrow.csv
began = time.perf_counter()
pyarrow.csv.read_csv(sys.argv[1])
pathlib.Path("seconds").write_text(str(time.perf_counter() - began))
"""


def synthetic_rows(generator: np.random.Generator, by_group: bool) -> pa.Table:
    """No column gives the group or the repetition, so the import has to work out both."""
    times = np.round(generator.lognormal(0, 1, ROWS), 6)
    columns = {
        "kernel": np.char.add("synthetic_", generator.integers(0, 40, ROWS).astype(str)),
        "size": 2 ** generator.integers(10, 30, ROWS),
        "threads": generator.integers(1, 33, ROWS),
        "schedule": generator.choice(["static", "dynamic", "guided"], ROWS),
        "time_ms": times,
    }
    for number in range(COUNTERS + 1):
        counts = (times * 2e9 * 0.8**number * generator.lognormal(0, 0.1, ROWS)).astype(np.int64)
        # The first stands for the cycles, which every group has.
        absent = np.arange(ROWS) % GROUPS != number % GROUPS if by_group and number else None
        columns[f"SYNTHETIC_{number}"] = pa.array(counts, mask=absent)
    return pa.table(columns)


def write_table(path: Path, by_group: bool) -> int:
    generator, rows = np.random.default_rng(0), 0
    with path.open("wb") as file:
        while file.tell() < BYTES:
            options = pyarrow.csv.WriteOptions(include_header=not rows, quoting_style="none")
            pyarrow.csv.write_csv(synthetic_rows(generator, by_group), file, options)
            rows += ROWS
    return rows


def main(scratch: Path) -> None:
    table, output = scratch / "synthetic.csv", scratch / "executions.parquet"
    for name, by_group in (("all counters on a row", False), ("one group a row", True)):
        rows = write_table(table, by_group)
        reads, imports = [], []
        for _ in range(3):
            seconds_and_gigabytes([sys.executable, "-c", READ, table], scratch)
            reads.append(float((scratch / "seconds").read_text()))
            command = [BIN / "hwsweep", "import", table, "-o", output]
            imports.append(seconds_and_gigabytes(command, scratch))
        assert pq.read_metadata(output).num_rows == rows
        seconds, baseline = min(seconds for seconds, _ in imports), min(reads)
        size = f"{table.stat().st_size / 1e9:.2f} GB, {rows:,} rows"
        note = f"({seconds:.1f} s against {baseline:.1f} s; {size})"
        report(f"{name}, over pyarrow's read", seconds / baseline, 3, note=note)
        report(f"{name}, memory in GB", max(peak for _, peak in imports), 2)
