"""A marker's calls, time and counts, from the lanes that c/markers.c keeps for each thread."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hwsweep.measure.preload.dumps import Dumps

# As in c/preload.h.
_NAME_BYTES = 256
_TALLIES = ("number", "calls", "ns", "ended_ns", "depth", "stray_ends", "is_shared")
LANE = np.dtype(
    [(name, "u8") for name in (*_TALLIES, "serial_calls", "missed_teams")]
    + [("weight", "f8"), ("busiest", "f8"), ("others_ns", "f8"), ("counts", "f8", 64)]
    + [("name_bytes", "u8"), ("name", f"S{_NAME_BYTES}"), ("padding", "V24")]
)
# An MPI library's helper threads wake now and then.
_MOST_UNCOUNTED_SHARE = 0.02
OTHER_THREADS = (
    "A marker's counts are null where threads that cannot be counted ran during it: those of "
    "nested teams, of an OpenMP runtime that is not watched, or of the program's own. Fix: call "
    "the marker on each thread, inside the parallel region."
)
FORKED = "A marker's counts are null where a forked process calls it after its parent has counted."


class Process(NamedTuple):
    node: str
    started_ns: int
    ended_ns: int
    lanes: np.ndarray


class Marked(NamedTuple):
    calls: int = 0
    seconds: float = 0
    # Per call. Empty if it was not counted, for which `uncounted` may give the cause.
    counts: Sequence[float] = ()
    busiest: float = 0
    uncounted: str | None = None
    fault: str | None = None


def marked_regions(
    processes: Sequence[Process], events: int, dumps: Dumps | None
) -> dict[str, Marked]:
    by_name = defaultdict(list)
    for process in processes:
        # A process that exits without clean-up does not note its end.
        ended_ns = max(process.ended_ns, int(process.lanes["ended_ns"].max(initial=0)))
        for name in np.unique(process.lanes["name"]):
            lanes = process.lanes[process.lanes["name"] == name]
            # A forked child may only have ended its parent's call.
            lanes = lanes[(lanes["calls"] | lanes["depth"] | lanes["stray_ends"]) > 0]
            if len(lanes):
                text = name.decode(errors="backslashreplace")
                by_name[text].append(process._replace(ended_ns=ended_ns, lanes=lanes))
    return {name: _marked(by_name[name], events, dumps) for name in sorted(by_name)}


def _marked(processes: list[Process], events: int, dumps: Dumps | None) -> Marked:
    lanes = np.concatenate([process.lanes for process in processes])
    if fault := _fault(lanes):
        return Marked(fault=fault)
    calls, ns, busiest = _slowest(processes)
    timed = Marked(int(calls), ns / 1e9)
    if not events:
        return timed
    if any(_missed_threads(process.lanes) for process in processes):
        return timed._replace(uncounted=OTHER_THREADS)
    if dumps:
        means = [
            dumps.of_lane(process.started_ns, int(number), _each_thread_marks(process.lanes))
            for process in processes
            for number in process.lanes["number"]
        ]
        if any(mean is None for mean in means):
            return timed
        totals = lanes["calls"] @ np.array(means)
    elif (lanes["weight"] > 0).all():
        totals = (lanes["calls"] / lanes["weight"]) @ lanes["counts"][:, :events]
    else:
        # Any other failure to count is in the process's header.
        return timed._replace(uncounted=FORKED if (lanes["weight"] == 0).any() else None)
    return timed._replace(counts=(totals / calls).tolist(), busiest=busiest / calls)


def _fault(lanes: np.ndarray) -> str | None:
    unended, stray = int(lanes["depth"].sum()), int(lanes["stray_ends"].sum())
    if not 0 < lanes["name_bytes"].max() <= _NAME_BYTES:
        return f"a marker's name must have from 1 to {_NAME_BYTES} bytes"
    if unended and stray:
        return "its hwsweep_end came before its hwsweep_begin, or on another thread"
    if unended:
        return f"{unended:,} call(s) of hwsweep_begin had no hwsweep_end of the same name"
    if stray:
        return f"{stray:,} call(s) of hwsweep_end had no hwsweep_begin of the same name"
    return None


def _slowest(processes: list[Process]) -> list[float]:
    """Calls, time and cycles: the most of what ran side by side, and the sum of what took turns."""
    waves: dict[str, list[np.ndarray]] = defaultdict(list)
    # Each node has a clock of its own.
    busy_until: dict[str, int] = defaultdict(int)
    for node, started_ns, ended_ns, lanes in sorted(processes, key=lambda each: each.started_ns):
        cycles = lanes["busiest"] * lanes["calls"] / np.maximum(lanes["weight"], 1)
        threads = np.column_stack([lanes["calls"], lanes["ns"], cycles])
        figures = threads.max(axis=0) if lanes["is_shared"].any() else threads.sum(axis=0)
        if started_ns < busy_until[node]:
            waves[node][-1] = np.maximum(waves[node][-1], figures)
        else:
            waves[node].append(figures)
        busy_until[node] = max(busy_until[node], ended_ns)
    return list(map(float, np.max([np.sum(each, axis=0) for each in waves.values()], axis=0)))


def _each_thread_marks(lanes: np.ndarray) -> bool:
    """Of threads outside any OpenMP team. Otherwise such a call stands for its whole process."""
    return bool(lanes["is_shared"].any() and np.count_nonzero(lanes["serial_calls"]) > 1)


def _missed_threads(lanes: np.ndarray) -> bool:
    if lanes["missed_teams"].any():
        return True
    others_ns = lanes["others_ns"] * lanes["calls"] / np.maximum(lanes["weight"], 1)
    is_busy = others_ns.sum() > _MOST_UNCOUNTED_SHARE * lanes["ns"].sum()
    return bool(is_busy) and not _each_thread_marks(lanes)
