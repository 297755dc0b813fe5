"""The counted calls in Callgrind's dumps, as c/count_simulated.c labels them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hwsweep.measure import callgrind

_FILE = re.compile(r"dump\.(\d+)\.(\d+)(?:-(\d+))?")
_LABEL = re.compile(r"Trigger: (?:Client Request:|dump) hwsweep (.*)")
_REGION_END = re.compile(r"(\w{16}) (\w{16}) ([01])")
_MARKER_EDGE = re.compile(r"([()])([01]) (thread|process) (\d+) (\d+)")


class _Call(NamedTuple):
    is_warm: bool
    # Of the thread that made the call, and of all threads if it was outside any team.
    own: np.ndarray
    whole: np.ndarray


_Calls = dict[tuple[int, int], list[_Call]]


@dataclass
class Dumps:
    """Mean counts of one call, in the order of callgrind.EVENTS; None if none was counted."""

    regions: _Calls = field(default_factory=lambda: defaultdict(list))
    lanes: _Calls = field(default_factory=lambda: defaultdict(list))

    def of_region(self, module_bytes: int, offset: int) -> np.ndarray | None:
        return _mean(self.regions[module_bytes, offset], own=False)

    def of_lane(self, process_started_ns: int, number: int, own: bool) -> np.ndarray | None:
        return _mean(self.lanes[process_started_ns, number], own)


def _mean(calls: list[_Call], own: bool) -> np.ndarray | None:
    """Of the calls that met warm caches, as the training regions' did, if there are any."""
    chosen = [call for call in calls if call.is_warm] or calls
    return np.mean([c.own if own else c.whole for c in chosen], axis=0) if chosen else None


def read_dumps(folder: Path) -> Dumps:
    processes: dict[str, dict[int, dict[str, Path]]] = defaultdict(lambda: defaultdict(dict))
    for path in folder.glob("dump.*"):
        if name := _FILE.fullmatch(path.name):
            processes[name[1]][int(name[2])][name[3]] = path
    dumps = Dumps()
    for parts in processes.values():
        _add_process(dumps, [parts[number] for number in sorted(parts)])
    return dumps


def _add_process(dumps: Dumps, parts: list[dict[str, Path]]) -> None:
    """Each part has a file for some of the threads, with what they counted since their last."""
    total = np.zeros(len(callgrind.EVENTS))
    by_thread: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(callgrind.EVENTS)))
    begun: dict[tuple[str, ...], np.ndarray] = {}
    for files in parts:
        before, label = total, ""
        for thread, path in files.items():
            text = path.read_text(errors="replace")
            # The process was killed while it wrote this one.
            if "\ntotals:" not in text:
                return
            counts = np.array(callgrind.parse_counts(text))
            total, by_thread[thread] = total + counts, by_thread[thread] + counts
            label = found[1] if (found := _LABEL.search(text)) else label
        if label == "region":
            begun[()] = total
        elif end := _REGION_END.fullmatch(label):
            counts = total - begun.pop((), before)
            key = int(end[2], 16), int(end[1], 16)
            dumps.regions[key].append(_Call(end[3] == "1", counts, counts))
        elif edge := _MARKER_EDGE.fullmatch(label):
            side, warm, scope, process, lane = edge.groups()
            now = total if scope == "process" else by_thread[next(iter(files))]
            calls = dumps.lanes[int(process), int(lane)]
            if side == "(":
                begun[scope, process, lane] = now
            elif (start := begun.pop((scope, process, lane), None)) is None:
                # Its dump was overwritten, by the program that this process became.
                continue
            elif scope == "thread":
                calls.append(_Call(warm == "1", now - start, now - start))
            else:
                calls[-1] = calls[-1]._replace(whole=now - start)
