"""Counts that perf scaled up, because their event had a counter for only part of the time."""

import re
from collections.abc import Iterable, Mapping, Sequence

from hwsweep.formats.profilers.cpu.perf_runs import Count
from hwsweep.formats.source import InputFile

# Events take turns every few milliseconds, which samples a run evenly: a hundred of them on four
# counters still get 4% each. Below this, a second's run has given an event only a handful of turns.
_LEAST_PERCENT = 3
# A kind of core gets whole phases, such as the start, and no even sample. Yet perf scales its
# counts as if the whole run had been there.
_LEAST_PERCENT_ON_A_KIND_OF_CORE = 25
_KIND_OF_CORE = re.compile(r"\b(cpu_(core|atom|lowpower)|armv\d_\w+|apple_\w+_pmu)(?=[/\]])")


class Shares:
    """Of all the runs in one file, so that each event is named once."""

    def __init__(self) -> None:
        self._kept: dict[str, list[float]] = {}
        self._set_aside: dict[str, list[float]] = {}

    def too_small(self, events: Mapping[str, Sequence[Count]]) -> set[str]:
        """Those of one execution's events to set aside."""
        shares = {name: _share(counts) for name, counts in events.items() if counts}
        visited = _kinds_only_visited(shares)
        small = set()
        for name, share in shares.items():
            if share < _LEAST_PERCENT or _kind(name) in visited:
                small.add(name)
                self._set_aside.setdefault(name, []).append(share)
            elif share < 100:
                self._kept.setdefault(name, []).append(share)
        return small

    def note(self, source: InputFile) -> None:
        if self._kept:
            source.note(f"counted for part of the time and scaled up by perf: {_list(self._kept)}")
        is_hybrid = any(map(_is_hybrid, self._kept | self._set_aside))
        if self._set_aside:
            source.note(
                "left empty, since perf scaled them up from too small a share of the run: "
                + _list(self._set_aside)
                + ("" if is_hybrid else "; count fewer events in one run")
            )
        if is_hybrid:
            source.note(
                "perf scales the counts of each kind of core to the whole run, so they do not "
                "add up; pin the program to one kind, as with taskset -c"
            )


def _share(counts: Sequence[Count]) -> float:
    """Of a sum over CPUs or threads, the percentage that was really counted."""
    total = sum(abs(count.value or 0) for count in counts)
    if not total:
        return max(count.share for count in counts)
    return round(sum(abs(count.value or 0) * count.share for count in counts) / total, 2)


def _kind(event: str) -> str | None:
    return match[1] if (match := _KIND_OF_CORE.search(event)) else None


def _is_hybrid(event: str) -> bool:
    # A server's only PMU is armv8_pmuv3_0.
    return bool(_kind(event)) and "pmuv3" not in event


def _kinds_only_visited(shares: Mapping[str, float]) -> set[str]:
    """Taking turns lowers the shares of all kinds alike, so their ratio says where the run was."""
    best: dict[str, float] = {}
    for event, share in shares.items():
        if kind := _kind(event):
            best[kind] = max(share, best.get(kind, 0))
    least = min(sum(best.values()), 100) * _LEAST_PERCENT_ON_A_KIND_OF_CORE / 100
    return {kind for kind, share in best.items() if share < least}


def _list(events: Mapping[str, Iterable[float]]) -> str:
    def percent(shares: Iterable[float]) -> str:
        return " to ".join(dict.fromkeys(f"{each(shares):g}%" for each in (min, max)))

    return ", ".join(f"{event} ({percent(shares)})" for event, shares in events.items())
