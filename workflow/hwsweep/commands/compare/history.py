"""Every measurement that a platform's store holds, and picking among them by name."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from hwsweep.comparing.result import Origin
from hwsweep.errors import HwsweepError
from hwsweep.project.study import Study
from hwsweep.store.measurement import Measurement
from hwsweep.store.shard import holdings, shard_folders
from hwsweep.study.grid import Shard

# Each shard's measurements under all its identities, the newest first.
History = dict[Shard, list[Measurement]]
CURRENT, LATEST, PREVIOUS, PREVIOUS_BUILD = "current", "latest", "previous", "previous-build"
_BACK = re.compile(rf"{LATEST}~(\d{{1,6}})")
_DATE = re.compile(r"\d{4}(-\d\d){1,2}([T ][\d:.]+)?")
_LEAST_DIGITS = 6
_MOST_LISTED = 8


def read_history(study: Study, platform: str) -> History:
    """Of the config's shards, and of regions that only other builds of its programs have."""
    history: History = {shard: [] for shard in study.shards(platform)}
    programs = {(e.name, size) for e in study.programs[platform] for size in e.program.sizes}
    for shard, folder in shard_folders(study.layout.store, platform):
        if shard in history or _program_and_size(shard) in programs:
            held = holdings(folder)
            # Without it, `latest` and `previous` might quietly mean other measurements.
            if held.damaged:
                raise held.damaged[0]
            history.setdefault(shard, []).extend(held.measurements)
    return {
        shard: sorted(found, key=lambda each: each.newness, reverse=True)
        for shard, found in history.items()
        if found
    }


def build_of(measurement: Measurement) -> str:
    """It is the same at all the sizes of a program's region."""
    return measurement.pin.of_region.identity.name


def origin(measurement: Measurement) -> Origin:
    first = measurement.sittings[0]
    return Origin(first.started[:19], first.node, build_of(measurement)[:8])


def is_position(word: str) -> bool:
    return word in (LATEST, PREVIOUS, PREVIOUS_BUILD) or bool(_BACK.fullmatch(word))


def picked(
    history: History, words: Sequence[str], programs: Sequence[str]
) -> dict[Shard, Measurement]:
    """Dates, nodes and builds narrow a shard's measurements. A position counts among the rest."""
    runs = _Runs(history, programs)
    left, positions = history, list(filter(is_position, words))
    for word in (each for each in words if each not in positions):
        left = {
            shard: [m for m in some if _is_dated(m, word) or _is_build(runs.of(shard, m), word)]
            for shard, some in left.items()
        }
    if len(positions) > 1:
        raise HwsweepError(f"'{positions[0]}' and '{positions[1]}' cannot both hold. Keep one.")
    if positions:
        found = {shard: _at(shard, left, positions[0], runs) for shard in left}
        return {shard: each for shard, each in found.items() if each}
    for shard, some in left.items():
        # Of one build the newest will do, but a date is meant to name one measurement.
        if len(some) > 1 and (dates := [word for word in words if _is_dated(some[0], word)]):
            raise HwsweepError(
                f"'{dates[0]}' fits {len(some)} measurements of {shard.region} at {shard.size}. "
                f"Give more of the time, or add @{LATEST} or @{PREVIOUS}.\n"
                + "\n".join(listing({shard: history[shard]}))
            )
    return {shard: some[0] for shard, some in left.items() if some}


def listing(history: History) -> Iterator[str]:
    """Of each region, the size with most measurements."""
    regions: dict[str, Shard] = {}
    for shard in sorted(history, key=lambda each: -len(history[each])):
        regions.setdefault(shard.region, shard)
    for shard in list(regions.values())[:_MOST_LISTED]:
        yield f"  {shard.platform} {shard.region} {shard.size}"
        for back, each in enumerate(history[shard][:_MOST_LISTED]):
            name = (LATEST, PREVIOUS)[back] if back < 2 else f"{LATEST}~{back}"
            yield f"    {name:<10}{origin(each)}"
        if (more := len(history[shard]) - _MOST_LISTED) > 0:
            yield f"    and {more:,} older"
    if (more := len(regions) - _MOST_LISTED) > 0:
        yield f"  and {more:,} more region(s)"


class _Runs:
    """One run of a program fills all its regions, so their measurements are picked together."""

    def __init__(self, history: History, programs: Sequence[str]) -> None:
        self._shards: dict[tuple[str, str], list[Shard]] = {}
        for shard in history:
            if (key := _program_and_size(shard))[0] in programs:
                self._shards.setdefault(key, []).append(shard)
        self._spans = {id(m): m.newness[:2] for some in history.values() for m in some}
        self._history = history

    def siblings(self, shard: Shard) -> list[Shard]:
        return self._shards.get(_program_and_size(shard), [shard])

    def of(self, shard: Shard, measurement: Measurement) -> list[Measurement]:
        others = (m for s in self.siblings(shard) if s != shard for m in self._history[s])
        return [measurement, *(each for each in others if self.overlap(each, measurement))]

    def overlap(self, one: Measurement, other: Measurement) -> bool:
        (end, start), (other_end, other_start) = self._spans[id(one)], self._spans[id(other)]
        return one is other or (start < other_end and other_start < end)


def _at(shard: Shard, history: History, position: str, runs: _Runs) -> Measurement | None:
    """A program's builds need not have the same regions. The one with the longest history leads."""
    leader = max(runs.siblings(shard), key=lambda each: (len(history[each]), each == shard))
    ordered = history[leader]
    if position == PREVIOUS_BUILD:
        found = [m for m in ordered if m.pin.identity != ordered[0].pin.identity][:1]
    else:
        back = int(match[1]) if (match := _BACK.fullmatch(position)) else int(position == PREVIOUS)
        found = ordered[back : back + 1]
    if not found or leader == shard:
        return next(iter(found), None)
    return next((each for each in history[shard] if runs.overlap(each, found[0])), None)


def _program_and_size(shard: Shard) -> tuple[str, str]:
    return shard.region.partition("/")[0], shard.size


def _is_dated(measurement: Measurement, word: str) -> bool:
    if _DATE.fullmatch(word):
        return measurement.is_named(word)
    return any(fnmatchcase(each.node, word) for each in measurement.sittings)


def _is_build(measurements: Sequence[Measurement], word: str) -> bool:
    names = (name for m in measurements for name in (build_of(m), m.pin.identity.name))
    return len(word) >= _LEAST_DIGITS and any(name.startswith(word) for name in names)
