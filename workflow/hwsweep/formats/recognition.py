"""Which reader a file is for, by its content."""

import logging
import re
from types import ModuleType

from hwsweep.formats.harnesses import google_benchmark, hyperfine
from hwsweep.formats.profilers.cpu import caliper, likwid, papi_hl, perf
from hwsweep.formats.profilers.gpu import ncu, nsys, nvprof, rocprof
from hwsweep.formats.source import InputFile
from hwsweep.formats.tables import table
from hwsweep.formats.tables.columns.names import role_of
from hwsweep.formats.tuners import kernel_tuner, ktt, ktt_csv, t4
from hwsweep.formats.unreadable import refuse_if_known

log = logging.getLogger(__name__)

# These print among a program's own output, and so perhaps among each other's.
_LOGGED = (ncu, nsys, nvprof, rocprof, likwid, perf, hyperfine, google_benchmark)
# The first that recognises a file reads it.
TOOLS = (caliper, ktt, t4, kernel_tuner, papi_hl, ktt_csv, *_LOGGED)
# Of the profilers that print when the program has ended, however much it wrote.
_LAST_WORDS = ("Performance counter stats", "Profiling result:", "==PROF==", "RDTSC", "Instances")
_OF_A_TABLE = ("region", "size", "param", "time")


def format_of(source: InputFile) -> ModuleType:
    if not source.head.strip():
        raise source.error("the file is empty.")
    if module := _tool_of(source):
        return module
    tail = "" if _starts_with_a_table(source) else source.tail()
    if any(words in tail for words in _LAST_WORDS):
        head, source.head = source.head, tail
        if module := _tool_of(source):
            return module
        source.head = head
    # Much of what tools write would pass for a plain table, so that comes last.
    refuse_if_known(source)
    if table.recognises(source):
        return table
    names = ", ".join(module.NAME for module in (*TOOLS, table))
    raise source.error(f"its content is in none of the formats that hwsweep reads: {names}.")


def _tool_of(source: InputFile) -> ModuleType | None:
    found = (module for module in TOOLS if module.recognises(source))
    if (first := next(found, None)) in _LOGGED:
        others = [f"{module.NAME}'s output" for module in found]
        # These two have no line of their own that looks like a header.
        has_table = first in (perf, likwid) and _starts_with_a_table(source)
        for other in others or ["a table"] * has_table:
            text = f"it also holds {other}, which is not read; import that from a file of its own"
            source.note(text)
            log.warning("%s: %s.", source.name, text)
    return first


def _starts_with_a_table(source: InputFile) -> bool:
    names = re.split(r"[,;\t]", source.head[:1000].partition("\n")[0])
    return sum(role_of(name) in _OF_A_TABLE for name in names) > 1
