"""Telling apart the measurements of one shard, which copying stores together brings side by side.

A measurement is the work of collectors that went on from one another. Each part's footer says how
much of which collectors' work was in the store when it was written, so the answer depends neither
on clocks nor on the order of copying.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from hwsweep.store.coverage import Coverage
from hwsweep.store.part import Footer, Part, read_rows
from hwsweep.store.provenance import OTHER_LOAD, ActiveIdentity, CollectorRecord
from hwsweep.store.schema import parameters_of


@dataclass
class Measurement:
    parts: list[Part] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    # These two are as in a footer.
    series: str = ""
    history: dict[str, float] = field(default_factory=dict)

    def add(self, part: Part) -> None:
        self.parts.append(part)
        self.coverage.update(part.footer.coverage)
        self.series = part.footer.series
        for name, seconds in part.footer.seen.items():
            self.history[name] = max(seconds, self.history.get(name, 0))

    @property
    def pin(self) -> ActiveIdentity:
        """As its newest part has it."""
        return self.parts[-1].footer.pin

    @property
    def sittings(self) -> list[CollectorRecord]:
        every = [sitting for part in self.parts for sitting in part.footer.sittings]
        latest = {each.id: each for each in sorted(every, key=lambda each: each.seconds)}
        return sorted(latest.values(), key=lambda each: (each.started, each.id))

    @property
    def newness(self) -> tuple[float, float, list[str]]:
        """Greater for a newer one, however its parts are compacted."""
        sittings = self.sittings
        ended = max(map(_ended, sittings), default=0)
        return ended, min(map(_began, sittings), default=0), [each.id for each in sittings]

    @property
    def has_unplaced_load(self) -> bool:
        """Format 1 records other load for a whole collector, and not which rows were its own."""
        return any(OTHER_LOAD in sitting.warnings for sitting in self.sittings)

    def goes_on_from(self, earlier: "Measurement") -> bool:
        return self.series == earlier.series and all(
            self.history.get(name, -1) >= seconds for name, seconds in earlier.history.items()
        )

    def is_named(self, name: str) -> bool:
        """By the beginning of a collector's date and time, or by its node."""
        return any(
            each.started.startswith(name.replace(" ", "T")) or fnmatchcase(each.node, name)
            for each in self.sittings
        )


def measurements(parts: Sequence[Part]) -> list[Measurement]:
    """The newest first. Where two copies of a store each went on, both have the earlier parts."""
    found: list[Measurement] = []
    placed: set[Path] = set()
    ordered = sorted(parts, key=lambda part: max(map(_ended, part.footer.sittings), default=0))
    for first in reversed(ordered):
        if first.path not in placed:
            members = {first.path: first}
            for part in reversed(ordered):
                if not any(_are_rivals(part, each) for each in members.values()):
                    members[part.path] = part
            placed |= members.keys()
            found.append(Measurement())
            for part in (each for each in ordered if each.path in members):
                found[-1].add(part)
    return sorted(found, key=lambda each: each.newness, reverse=True)


def _began(sitting: CollectorRecord) -> float:
    return datetime.fromisoformat(sitting.started).replace(tzinfo=UTC).timestamp()


def _ended(sitting: CollectorRecord) -> float:
    return _began(sitting) + sitting.seconds


def _are_rivals(one: Part, other: Part) -> bool:
    if one.footer.series != other.footer.series:
        return True
    ours, theirs = _unseen(one.footer, other.footer), _unseen(other.footer, one.footer)
    if not (ours and theirs):
        return any(each.leased is None for each in ours or theirs) and _rows_differ(one, other)
    # In one store, a lease would have made one of them wait for the other, and so see its rows.
    leases = [{each.leased for each in side} for side in (ours, theirs)]
    if "shard" in leases[0] | leases[1] or (leases[0] & leases[1]) - {None}:
        return True
    return None in leases[0] | leases[1] and one.footer.coverage.overlaps(other.footer.coverage)


def _unseen(footer: Footer, by: Footer) -> list[CollectorRecord]:
    seen = by.seen
    return [each for each in footer.sittings if seen.get(each.id, -1) < each.seconds]


def _rows_differ(one: Part, other: Part) -> bool:
    """A part of format 1 may list the collectors of two measurements, with the rows of one."""
    if not one.footer.coverage.overlaps(other.footer.coverage):
        return False
    ours, theirs = _times(one), _times(other)
    return any(not ours[cell] & theirs[cell] for cell in ours.keys() & theirs.keys())


def _times(part: Part) -> dict[tuple[object, ...], set[float | None]]:
    table = read_rows(part.path, lean=True)
    columns = [*sorted(parameters_of(table)), "group", "repetition", "time_s"]
    times: dict[tuple[object, ...], set[float | None]] = {}
    for *cell, time_s in zip(*table.select(columns).to_pydict().values(), strict=True):
        times.setdefault(tuple(cell), set()).add(time_s)
    return times
