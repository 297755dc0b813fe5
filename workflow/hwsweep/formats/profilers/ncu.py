"""Nsight Compute's text and CSV, and the logs of runs that gave neither."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from hwsweep.formats.profilers import ncu_csv, ncu_text
from hwsweep.formats.profilers.kernels import table_of_kernels
from hwsweep.formats.profilers.ncu_launches import Converter, Launch
from hwsweep.formats.profilers.printout import Printout, printed_lines
from hwsweep.formats.source import InputFile

NAME = "Nsight Compute"
NO_PERMISSION = (
    "The user may not read the GPU's counters (ERR_NVGPUCTRPERM). Ask an administrator to load "
    "the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or for a partition that allows "
    "profiling; a container needs --cap-add=SYS_ADMIN."
)

_LOG = re.compile(r"==PROF== (Profiling|Report:)|==WARNING== No (kernels|metrics)|==ERROR== ")
# A job may have run nvprof, Nsight Systems or perf as well.
_OTHER_RESULTS = re.compile(r"== Profiling result:|Time ?\(%\)[ ,|]+Total Time|counter stats for")
# The first that a log holds is its cause.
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
        raise _failure(source)
    converter.note_what_is_left_out()
    if error := _first_line(source, "==ERROR=="):
        source.note(f"ncu reported an error, first on line {error[0]}: {error[1]}")
    if _OTHER_RESULTS.search(source.head):
        source.note("another profiler's results are left out; give them a file of their own")
    yield table_of_kernels(source, executions, numbers)


def _first_line(source: InputFile, pattern: str) -> tuple[int, str] | None:
    search = re.compile(pattern).search
    return next(
        ((n, text.strip()[:200]) for n, text in printed_lines(source) if search(text)), None
    )


def _failure(source: InputFile) -> Exception:
    for pattern, fix in _CAUSES.items():
        if found := _first_line(source, pattern):
            line, said = found
            return source.error(f"Nsight Compute printed no results, but '{said}'. {fix}", line)
    return source.error(
        "it looks like Nsight Compute, but holds no measurement. "
        "Let ncu finish, and import all that it prints."
    )
