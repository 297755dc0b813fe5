"""What the RAJA Performance Suite's attributes mean in a Caliper profile."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from hwsweep.formats.records import Execution, Value
from hwsweep.formats.source import InputFile
from hwsweep.store.schema import BYTES, LAUNCHES, OPERATIONS

_METRICS = {"Bytes/Rep": BYTES, "Flops/Rep": OPERATIONS, "Kernels/Rep": LAUNCHES}
ATTRIBUTES = ("Reps", "ProblemSize", *_METRICS)
# Runs that differ in these globals are no repetitions of one another.
_PARAMETERS = {
    "variant": "variant",
    "tuning": "tuning",
    "compiler": "compiler",
    "rajaperf_compiler_options": "compiler_options",
    "cmake_cxx_flags": "flags",
}


def made(run: Mapping[str, Any], records: Sequence[Mapping[str, Any]]) -> bool:
    return "perfsuite_version" in run or any(each["path"][0] == "RAJAPerf" for each in records)


def is_kernel(path: Sequence[str]) -> bool:
    """Below the suite and its group, whose records hold some kernel's attributes."""
    return len(path) == 3


def describe(
    source: InputFile,
    execution: Execution,
    run: Mapping[str, Any],
    numbers: Mapping[str, float | None],
    counts: Collection[str],
) -> None:
    """Makes it one repetition of its kernel. `counts` are those of its counters that add up."""
    execution.region = str(execution.region).rpartition("/")[2]
    reps, size = numbers.get("Reps"), numbers.get("ProblemSize")
    if not reps or reps < 1 or not size or "variant" not in run:
        raise source.error(
            f"RAJAPerf's kernel '{execution.region}' lacks its Reps, ProblemSize or variant, so "
            "it cannot be compared. Import the file as the suite writes it."
        )
    passes = re.search(r"--npasses\W+([1-9]\d*)", str(run.get("cmdline")))
    reps *= int(passes[1]) if passes else 1
    source.note(
        "an execution is one of a kernel's Reps, and Bytes/Rep, Flops/Rep and Kernels/Rep are "
        "the metrics bytes, operations and launches"
    )
    execution.size = f"{size:.0f}"
    execution.time_s = execution.time_s and execution.time_s / reps
    execution.counters = {
        name: value / reps if value and name in counts else value
        for name, value in execution.counters.items()
    }
    execution.metrics = {ours: numbers.get(name) for name, ours in _METRICS.items()}
    execution.parameters = _parameters(run)


def _parameters(run: Mapping[str, Any]) -> dict[str, Value]:
    given = {ours: " ".join(str(run.get(name, "")).split()) for name, ours in _PARAMETERS.items()}
    parameters: dict[str, Value] = {name: text or "none" for name, text in given.items()}
    # The suite records the threads that OpenMP would have, whatever the variant.
    if given["variant"].endswith("_Seq"):
        parameters["threads"] = 1
    elif given["variant"].endswith("_OpenMP") and str(run.get("omp_max_threads")).isdigit():
        parameters["threads"] = int(run["omp_max_threads"])
    return parameters
