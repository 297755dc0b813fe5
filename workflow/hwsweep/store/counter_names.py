"""Recognising cycles and instructions, under whatever name a tool or a CPU gives them."""

import re
from collections.abc import Collection, Sequence
from functools import cache

# As PAPI, perf, LIKWID and Callgrind name them, the most fitting first.
CPU_CYCLES = (
    r"PAPI_TOT_CYC",
    r"(cpu-)?cycles",
    r"PERF_COUNT_HW_CPU_CYCLES",
    r"CPU_CLK_(THREAD_)?UNHALTED([_:.](CORE|THREAD)(_P)?)?|UNHALTED_CORE_CYCLES",
    r"CPU_CLOCKS_UNHALTED|ACTUAL_CPU_CLOCK|CYCLES_NOT_IN_HALT|CPU_CYCLES|PM_RUN_CYC",
    r"PM_CYC",
)
_INSTRUCTIONS = (
    r"PAPI_TOT_INS|Ir",
    r"instructions|PERF_COUNT_HW_INSTRUCTIONS",
    r"INSTR?_RETIRED([_:.]ANY(_P)?)?|INSTRUCTIONS?_RETIRED|RETIRED_INSTRUCTIONS|PM_RUN_INST_CMPL",
    r"PM_INST_CMPL|inst_executed|Executed Instructions",
)
# A core's PMU, as perf and libpfm4 name it.
_PMU = r"(cpu(_core)?/|(?!\w*unc)\w+::)?"
# Those that only choose privilege levels. Others, such as a threshold, make it another event.
_MODIFIERS = r"([:/][ukhpGH]*|:(u|k|h|mg|mh)=[01])*"


def first_among(names: Collection[str], patterns: Sequence[str]) -> str | None:
    for some in ([name for name in names if counts_user_code(name)], names):
        for pattern in patterns:
            for name in some:
                if re.fullmatch(rf"{_PMU}({pattern}){_MODIFIERS}", name, re.IGNORECASE):
                    return name
    return None


def counts_user_code(name: str) -> bool:
    """False for an event that is kept to the kernel, such as cycles:k."""
    if re.search(r"[:/][khpGH]*u[khpGH]*(=1)?(:|$)", name):
        return True
    return not re.search(r":u=0|[:/][hpGH]*k[hpGH]*(=1)?(:|$)", name)


def instructions_among(names: Collection[str]) -> str | None:
    return first_among(names, _INSTRUCTIONS)


def cpu_cycles_among(names: Collection[str]) -> str | None:
    return first_among(names, CPU_CYCLES)


def thread_cycles_among(events: Collection[str]) -> str | None:
    """The event that cannot read 0 on a thread that ran a region and was counted."""
    return cpu_cycles_among([event for event in events if counts_user_code(event)])


def cycles_first(events: Sequence[str]) -> tuple[str, ...]:
    """The counting code watches a group's first event on each thread."""
    cycles = thread_cycles_among(events)
    return tuple(sorted(events, key=lambda event: event != cycles))


@cache
def starts_with_cycles(events: tuple[str, ...]) -> bool:
    return thread_cycles_among(events[:1]) is not None
