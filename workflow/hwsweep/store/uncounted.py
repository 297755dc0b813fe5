"""Why a counter is left out or a count is null, and what the user can do about it."""

from collections import defaultdict
from collections.abc import Mapping

# Causes of a counter's being left out. Pins hold them, or else PAPI's own words.
COUNTER_HELD = "something else holds a counter that it needs, most likely the NMI watchdog"
TOO_WIDE = "it needs so many of the CPU's counters that none is left for cycles"
READ_ZERO = "it read 0 in every trial"
NOT_TRIED = "the probe ran out of time before trying it"
NOT_PINNED = "it can be counted now, but the stored rows were measured without it"

FREE_THE_COUNTER = (
    "Fix: have an administrator run `sysctl kernel.nmi_watchdog=0` on the nodes, and stop any "
    "other profiler or monitor."
)
_COUNT_ITS_PARTS = "Fix: list the native events that `papi_avail -e NAME` shows under `events:`."
_NAME_IT = "Fix: list it under `events:`, together with the other counters."
_FIXES = {
    COUNTER_HELD: FREE_THE_COUNTER,
    TOO_WIDE: _COUNT_ITS_PARTS,
    **dict.fromkeys((READ_ZERO, NOT_TRIED, NOT_PINNED), _NAME_IT),
}
_OTHER_FIX = "Fix: try a newer PAPI, or a bare node if this is a virtual machine."

NO_CYCLES = (
    "Where a thread reads 0 cycles, all counts of that execution are null. That happens on a "
    "hybrid CPU's other kind of core, and when something else takes the counters. Fix: keep to one "
    "kind of core, as with `taskset`, and stop other profilers."
)
NO_DESCRIPTORS = (
    "Counting needs a file descriptor for each event on each thread, and the limit on open files "
    "is too low for that, so nothing was counted. Fix: raise the hard limit (`ulimit -Hn`), or "
    "use fewer threads or smaller `groups:`."
)


def explain_left_out(left_out: Mapping[str, str]) -> list[str]:
    """For each cause, its counters and its fix."""
    by_cause = defaultdict(list)
    for event, cause in sorted(left_out.items()):
        by_cause[cause].append(event)
    return [
        (f"{events[0]} is" if len(events) == 1 else f"Each of {', '.join(events)} is")
        + f" left out: {cause}. {_FIXES.get(cause, _OTHER_FIX)}"
        for cause, events in by_cause.items()
    ]
