"""Planning and labelling at the reference study's scale, from a SYNTHETIC store."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.common import PAPER, cores, report, timed
from hwsweep.store.schema import CYCLES
from hwsweep.store.shard import compact
from hwsweep.sweeps.openmp.target import make_grid
from testbed import synthetic
from testbed.studies import BIN, PARAMETERS, StudyFolder

PLATFORM = {key: value for key, value in PAPER["platforms"]["e5-4620"].items() if key != "slurm"}
EVENTS = [f"SYNTHETIC_{number}" for number in range(49)]
GROUPS = tuple((CYCLES, *EVENTS[first::12]) for first in range(12))
LABEL = """
from pathlib import Path
from hwsweep.summarising.dataset import build_dataset
from hwsweep.project.study import open_study
from hwsweep.summarising.summarise import summarise
study = open_study(Path())
for region in study.regions["local"]:
    summarise(study, "local", region)
build_dataset(study, "local")
"""
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def planning(scratch: Path) -> None:
    (scratch / "Snakefile").write_text('rule one:\n    output: "one"\n    shell: "touch one"\n')
    one_job = min(timed([BIN / "snakemake", "-n"], cwd=scratch) for _ in range(3))
    for count in (1, 10):
        platforms = {f"p{number}": PLATFORM for number in range(count)}
        study = StudyFolder(scratch / str(count)).set(**PAPER | {"platforms": platforms})
        dry, plan = (
            min(timed([BIN / "hwsweep", *command], cwd=study.root) for _ in range(2))
            for command in (["run", "-n"], ["plan"])
        )
        report(f"dry run of {count} platform(s) over one job's", dry / one_job, 4 * count)
        report(f"plan of {count} platform(s), s", plan, 2 * count)


def fill_store(study: StudyFolder) -> None:
    opened, generator = study.open(), np.random.default_rng(0)
    pin = synthetic.pin(GROUPS, opened.config.platforms["local"])
    grid = make_grid(opened.config, "local", pin.identity.cpu.cores, pin.groups)
    for number, shard in enumerate(opened.shards("local")):
        blocks = []
        for configuration, group, count in grid.cells():
            seconds = 1e-5 * 1.5**number * (0.1 + 0.9 / configuration.threads)
            times = np.round(seconds * generator.lognormal(0, 0.02, count), 9)
            rates = 2e9 * 0.1 ** np.arange(len(group.events))
            counts = np.round(
                times[:, None] * rates * generator.lognormal(0, 0.01, (count, len(rates)))
            )
            blocks += synthetic.blocks(times, configuration, group, counts, rounds=5)
        # As a collector leaves it: in pieces, and then compacted.
        for half in (blocks[::2], blocks[1::2]):
            part = synthetic.store_blocks(opened.layout.store, half, shard, pin)
        compact(part.parent)


def seconds_and_gigabytes(command: list[object], folder: Path) -> tuple[float, float]:
    """The memory is that of the largest process among the command and its children."""
    began = time.perf_counter()
    # Through a small process, since a child starts with its parent's peak.
    peak = subprocess.check_output([sys.executable, "-c", PEAK, *command], cwd=folder)
    return time.perf_counter() - began, int(peak) * 1024 / 1e9


def labelling(scratch: Path) -> None:
    keys = PLATFORM | {"regions": ["stream/triad"], "repetitions": 100, "rounds": 5}
    study = StudyFolder(scratch / "store").set(**keys)
    fill_store(study)
    files = study.parts()
    rows = sum(pq.read_metadata(path).num_rows for path in files)
    pyarrow.csv.write_csv(middle := pq.read_table(files[len(files) // 2]), scratch / "one.csv")
    as_csv = (scratch / "one.csv").stat().st_size / len(middle)
    note = f"(CSV: {as_csv:.0f}; {rows:,} rows in {len(files)} files)"
    report("bytes per execution", sum(path.stat().st_size for path in files) / rows, note=note)

    values = ["time_s", *(f"counter.{name}" for name in (CYCLES, *EVENTS))]
    medians = ", ".join(f'median("{name}")' for name in values)
    configuration = ", ".join(f'"{name}"' for name in ("size", *PARAMETERS))
    database = duckdb.connect(config={"threads": cores()})
    began = time.perf_counter()
    query = f"SELECT {configuration}, {medians} FROM read_parquet(?) GROUP BY ALL"
    database.execute(query, [list(map(str, files))]).fetchall()
    baseline = time.perf_counter() - began

    for name, command, target in [
        ("labelled dataset", [sys.executable, "-c", LABEL], 3),
        ("through Snakemake", [BIN / "hwsweep", "run", "dataset", "--forceall"], 8),
    ]:
        seconds, gigabytes = seconds_and_gigabytes(command, study.root)
        note = f"({seconds:.1f} s against {baseline:.1f} s)"
        report(f"{name}, over DuckDB's medians", seconds / baseline, target, note=note)
        report(f"{name}, largest process in GB", gigabytes, 2)
    ten_regions(study)


def ten_regions(study: StudyFolder) -> None:
    """The nine others are links to the first one's files, which the page cache holds alike."""
    one = seconds_and_gigabytes([sys.executable, "-c", LABEL], study.root)
    store = study.results / "store/local"
    regions = list(study.set(regions=["stream/*", "polybench/*"]).open().regions["local"])[:10]
    for region in set(regions) - {"stream/triad"}:
        shutil.copytree(store / "stream/triad", store / region, copy_function=os.link)
    study.set(regions=regions).run("collect")
    ten = seconds_and_gigabytes([sys.executable, "-c", LABEL], study.root)
    report("ten regions' time over one's", ten[0] / one[0], 10)
    report("ten regions' memory over one's", ten[1] / one[1], note=f"({ten[1]:.2f} GB)")


def main(scratch: Path) -> None:
    planning(scratch)
    labelling(scratch)
