"""Which reader a file is for, by its content."""

from types import ModuleType

from hwsweep.formats.harnesses import google_benchmark, hyperfine
from hwsweep.formats.profilers import caliper, likwid, ncu, nsys, nvprof, papi_hl, perf, rocprof
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables import table
from hwsweep.formats.tuners import kernel_tuner, ktt, ktt_csv, t4
from hwsweep.formats.unreadable import refuse_if_known

# The first that recognises a file reads it. A profiler's log may hold a harness's output too.
TOOLS = (
    *(caliper, ktt, t4, kernel_tuner, papi_hl, ktt_csv),
    *(ncu, nsys, nvprof, rocprof, likwid, perf, hyperfine, google_benchmark),
)


def format_of(source: InputFile) -> ModuleType:
    if not source.head.strip():
        raise source.error("the file is empty.")
    for module in TOOLS:
        if module.recognises(source):
            return module
    # Much of what tools write would pass for a plain table, so that comes last.
    refuse_if_known(source)
    if table.recognises(source):
        return table
    names = ", ".join(module.NAME for module in (*TOOLS, table))
    raise source.error(f"its content is in none of the formats that hwsweep reads: {names}.")
