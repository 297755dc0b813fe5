"""Nsight Compute's text and CSV, and the logs of runs that gave neither."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from hwsweep.formats.profilers.gpu import ncu_csv, ncu_text
from hwsweep.formats.profilers.gpu.failures import NO_PERMISSION, explained, first_line
from hwsweep.formats.profilers.gpu.kernels import table_of_kernels
from hwsweep.formats.profilers.gpu.ncu_launches import Converter, Launch
from hwsweep.formats.profilers.printout import Printout
from hwsweep.formats.source import InputFile

NAME = "Nsight Compute"

_LOG = re.compile(r"==PROF== (Profiling|Report:)|==WARNING== No (kernels|metrics)|==ERROR== ")
# A job may have run nvprof, Nsight Systems or perf as well.
_OTHER_RESULTS = re.compile(r"== Profiling result:|Time ?\(%\)[ ,|]+Total Time|counter stats for")
_CAUSES = {
    "ERR_NVGPUCTRPERM": NO_PERMISSION,
    "==ERROR==": "Mend that, and profile again.",
    "==WARNING== No (kernels|metrics)": (
        "Check that the program launches a kernel that the filters match, and give ncu "
        "--target-processes all if a script starts it."
    ),
    "==PROF== Report:": "Import what ncu --import FILE --csv --page raw prints.",
}


def recognises(source: InputFile) -> bool:
    return (
        ncu_csv.recognises(source)
        or ncu_text.recognises(source)
        or bool(_LOG.search(source.head) and not _OTHER_RESULTS.search(source.head))
    )


def read(source: InputFile) -> Iterator[pa.Table]:
    found = ncu_csv.find(source)
    printout = found or Printout(source, ",")
    in_text = ncu_text.launches(source)

    def launches() -> Iterable[Launch]:
        # A wide CSV's launches are read twice, since they would take much memory.
        yield from in_text
        if found or not in_text:
            yield from ncu_csv.launches(printout)

    texts = (metric.text for launch in launches() for metric in launch.metrics)
    converter = Converter(source, numbers := printout.numbers(texts))
    executions = [converter.execution(launch) for launch in launches()]
    if not executions:
        raise explained(source, "Nsight Compute printed no results", _CAUSES) or source.error(
            "it looks like Nsight Compute, but holds no measurement. "
            "Let ncu finish, and import all that it prints."
        )
    converter.note_what_is_left_out()
    if error := first_line(source, "==ERROR=="):
        source.note(f"ncu reported an error, first on line {error[0]}: {error[1]}")
    if _OTHER_RESULTS.search(source.head):
        source.note("another profiler's results are left out; give them a file of their own")
    yield table_of_kernels(source, executions, numbers)
