"""What tells a stranger how to read an export: its README and its data dictionary."""

import csv
import re
from pathlib import Path

import pyarrow as pa

from hwsweep.dataset.description import Dataset
from hwsweep.files import write_bytes
from hwsweep.formats.writing import write_csv
from hwsweep.store.schema import COUNTER, METRIC, PARAM
from hwsweep.study.objectives import ENERGY, PEAK_MEMORY

_README = """# Measurements exported by hwsweep {version}

{notices}Each platform has a folder:

- `executions.csv`: one row for each execution, as it was measured or imported.
- `signatures.csv`: cleaned and normalised counters, one row for each configuration and repetition.
- `labels.csv`: the best configuration of each region and size.
- `t4/`: a tuning sweep's executions again, in the autotuners' T4 format.

`dictionary.csv` describes every column, and `config.json` holds the study's settings.
`provenance.json` has the hardware, versions and sources, and what cleaning set aside.
`sha256sum -c SHA256SUMS` checks the files, and `hwsweep import` reads the executions back.

`_study/` pins the study: its config, seed and rows, and the models' results on held-out rows.
`_figures/` and `_tables/` hold what was drawn from it, if anything was. With the versions in
`requirements.txt`, `hwsweep reproduce THIS_FOLDER -o NEW_FOLDER` draws it again and compares.

Nodes, paths, users, accounts and the values of environment variables appear as labels such as
`node-1` and `path-2`.

The CSV files are UTF-8, and an empty cell is a missing value. Text that a spreadsheet would run
as a formula, such as -O2, has an apostrophe before it that is not part of the value.
"""
# Each column's unit and meaning.
_COLUMNS = {
    "platform": ("", "the kind of node or GPU"),
    "region": ("", "the loop or kernel"),
    "size": ("", "the problem size; L2x4 is four times one core's L2 cache"),
    "group": ("", "the counters that were read together; `time` has none"),
    "repetition": ("", "the execution's number within its configuration"),
    "round": ("", "the fresh process in which it ran"),
    "collector": ("", "a random name of the job that measured it"),
    "retake": ("", "how often the same repetition was measured before, and found disturbed"),
    "other_load": ("CPUs", "what other programs took of the same CPUs around that time"),
    "status": ("", "ok, compile_failed, run_failed, wrong_result or timeout"),
    "error": ("", "the kind of failure, without the program's own words"),
    "time_s": ("s", "run time; in labels, the best configuration's median"),
    "counter_source": ("", "the tool that counted; `simulated` is Callgrind and not hardware"),
    "identity": ("", "a digest of hardware, source, compiler and counter source"),
    "node": ("", "a label for the node that it ran on"),
    "node_sharing": ("", "under SLURM: exclusive, or shared if other jobs could run on the node"),
    "chosen_by": ("", "exhaustive, adaptive, random, guided, or default for the untuned run"),
    "timeout_s": ("s", "the cap on one execution"),
    "working_set_bytes": ("bytes", "the region's data; 0 if unknown"),
    "dimensions": ("", "the region's own dimensions"),
    "cpus": ("", "the CPU of each thread"),
    "busiest_cycles": ("cycles", "of the thread that had most"),
    "precision": ("", "float or double; the size's name ends with it too"),
    "form": ("", "cpu, kernel (CUDA or OpenCL), target, or target on host with no offload device"),
    "to_device_s": ("s", "to copy the inputs, timed once for a configuration and round"),
    "from_device_s": ("s", "to copy the outputs back"),
    "filled": ("", "how many of the row's gaps hold their configuration's median"),
    "instructions": ("", "instructions per execution, not normalised"),
    "objective": ("", "what is best: time, pi (cores × time²), min:METRIC or max:METRIC"),
    "objective_value": ("the objective's", "its median at the best configuration"),
    "calls": ("", "how often one run called the region; `time_s` is the mean of these calls"),
    METRIC + ENERGY: ("J", "the energy that one execution took"),
    METRIC + PEAK_MEMORY: ("bytes", "the most resident memory of one run"),
    "threads": ("", "the best thread count"),
    "affinity": ("", "the best affinity at that count"),
    "schedule": ("", "the best schedule at that count"),
    "chunk": ("", "the best chunk size; 0 is the default"),
    "default_time_s": ("s", "median time on all cores, unbound and static"),
    "gain_over_default": ("ratio", "the default's time over the best's"),
    "tied_threads": ("", "thread counts that are not significantly worse"),
    "tied_settings": ("", "settings that are not significantly worse"),
    "rounds": ("", "the rounds behind the test for ties"),
    "capped": ("", "whether a configuration that timed out might have won"),
    "failed_configurations": ("", "how many failed"),
    "partial": ("", "whether executions are missing, or a search left configurations untried"),
    "disturbed": ("", "whether raised limits let times through that are disturbed"),
    "configuration": ("", "the parameters that are best by the objective"),
    "executions": ("", "how many times that median is taken from"),
    "gain_over_median": ("ratio", "how many times better than the median configuration it is"),
    "configurations": ("", "how many were tried"),
    "tied": ("", "how many others are not significantly worse; empty with one round"),
    "near_best": ("", "how many others are within 5% of the best"),
}


def write_dictionary(folder: Path, datasets: dict[str, Dataset], version: str) -> None:
    rows = []
    for platform, dataset in datasets.items():
        for path in sorted((folder / platform).glob("*.csv")):
            with path.open(encoding="utf-8", newline="") as file:
                for column in next(csv.reader(file)):
                    unit, meaning = _describe(column, path.stem, dataset)
                    name = f"{platform}/{path.name}"
                    rows.append({"file": name, "column": column, "unit": unit, "meaning": meaning})
    table = pa.Table.from_pylist(rows)
    write_csv([table], folder / "dictionary.csv", table.schema)
    partial = any(dataset.incomplete for dataset in datasets.values())
    notices = "**The study was not finished: executions are missing.**\n\n" * partial
    for platform, dataset in datasets.items():
        if count := len(dataset.disturbed):
            notices += (
                f"**{count} shard(s) of `{platform}` were disturbed, and have no labels.**\n\n"
            )
        if dataset.counter_source == "simulated":
            notices += f"**The counters in `{platform}` are simulated.** Its times are real.\n\n"
    text = _README.format(version=version, notices=notices)
    write_bytes(folder / "README.md", text.encode())


def _describe(column: str, table: str, dataset: Dataset) -> tuple[str, str]:
    name = re.sub(r"^\w+\.", "", column)
    if column.startswith(PARAM):
        return "", f"the tuning parameter {name}"
    if column.startswith(METRIC) and column not in _COLUMNS:
        return "as it was reported", f"the metric {name} of one execution"
    if not column.startswith(COUNTER):
        return _COLUMNS[column]
    counter = f"{name} from the counter source {dataset.counter_source}"
    if table == "executions":
        return "the counter's base unit", f"{counter}, summed over threads"
    reference = dataset.counters[name].normalised_by if name in dataset.counters else None
    if not reference:
        return "the counter's base unit", f"{counter}, not divided by anything"
    return f"per {'second' if reference == 'time' else reference}", f"{counter}, normalised"
