"""Which cells a set of rows holds, and so which cells of a grid are missing.

This is the one comparison of store and plan. Each part's footer holds its coverage, so making
the comparison reads no rows. A set of repetitions is an integer with one bit for each.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from operator import or_
from typing import Any, NamedTuple, NotRequired, TypedDict

from hwsweep.store.retakes import MOST_RETAKES, Retakes, StoredMasks
from hwsweep.store.schema import Block
from hwsweep.study.config import MAX_REPETITIONS
from hwsweep.study.grid import CUPTI, Grid, Group, configuration_type
from hwsweep.study.grid import Configuration as OpenMPConfiguration

# Of any region: a tuple that knows its parameters' names.
Configuration = Any
# Every bit is set.
WHOLE_SHARD = -1


class Failure(NamedTuple):
    group: str
    repetition: int
    status: str
    untimed: bool
    timeout_s: float
    error: str
    attempt: int = 1
    retake: int = 0


class _StoredCells(TypedDict):
    """Configurations that have the same repetitions of each group, as hexadecimal masks."""

    repetitions: dict[str, str]
    configurations: list[Configuration]
    seconds: list[float]
    first_seconds: NotRequired[list[float]]


class StoredCoverage(TypedDict):
    parameters: tuple[str, ...]
    measured: list[_StoredCells]
    failures: list[tuple[Configuration, list[Failure]]]
    settled: list[tuple[Configuration, int]]
    retakes: NotRequired[StoredMasks]


@dataclass
class Coverage:
    measured: dict[Configuration, dict[str, int]] = field(default_factory=dict)
    failures: dict[Configuration, set[Failure]] = field(default_factory=dict)
    # The repetitions at which the adaptive rule stopped a configuration.
    settled: dict[Configuration, int] = field(default_factory=dict)
    # A recent native time of each configuration, for estimates.
    seconds: dict[Configuration, float] = field(default_factory=dict)
    # The least time of its first repetition, from which a time budget gives its repetitions.
    # Unlike `seconds`, it stays the same as rows are added and parts are merged.
    first_seconds: dict[Configuration, float] = field(default_factory=dict)
    retakes: Retakes = field(default_factory=Retakes)
    # The repetitions that can count as missing. It is not stored.
    scope: int = WHOLE_SHARD

    @property
    def tried(self) -> set[Configuration]:
        return self.measured.keys() | self.failures.keys()

    def add(self, block: Block) -> None:
        configuration, group = block.configuration, block.group
        if block.status == "ok":
            mask = block.mask
            self._include(configuration, {group.name: mask})
            self.retakes.add(configuration, group.name, block.retake, mask)
            if block.time_s is not None:
                self.seconds[configuration] = float(block.time_s.mean())
                if block.repetitions[0] == 0:
                    self._note_first(configuration, _short(block.time_s[0]))
        else:
            # A GPU's result is checked without the profiler, so a wrong one is the kernel's own.
            is_wrong = block.status == "wrong_result"
            failure = Failure(
                group=group.name,
                repetition=block.repetitions[0],
                status=block.status,
                untimed=group.is_untimed and not (group.source == CUPTI and is_wrong),
                timeout_s=block.timeout_s,
                error=block.error or "",
                attempt=block.attempt,
                retake=block.retake,
            )
            self.failures.setdefault(configuration, set()).add(failure)

    def update(self, other: "Coverage") -> None:
        for configuration, masks in other.measured.items():
            self._include(configuration, masks)
        for configuration, failures in other.failures.items():
            self.failures.setdefault(configuration, set()).update(failures)
        self.settled |= other.settled
        self.seconds |= other.seconds
        self.retakes.update(other.retakes)
        for configuration, seconds in other.first_seconds.items():
            self._note_first(configuration, seconds)

    def _note_first(self, configuration: Configuration, seconds: float) -> None:
        if seconds > 0:
            known = self.first_seconds.get(configuration, seconds)
            self.first_seconds[configuration] = min(known, seconds)

    def _include(self, configuration: Configuration, masks: dict[str, int]) -> None:
        # Never changed in place, because configurations share these dictionaries.
        held = self.measured.get(configuration)
        if held:
            masks = held | {group: mask | held.get(group, 0) for group, mask in masks.items()}
        self.measured[configuration] = masks

    def held(self, configuration: Configuration, group: str) -> int:
        """The repetitions that have succeeded, and need no retake."""
        if not (masks := self.measured.get(configuration)):
            return 0
        return masks.get(group, 0) & ~self.retakes.owed(configuration, group)

    def has_failed(self, configuration: Configuration) -> bool:
        """In any timed execution, whatever its other rounds gave."""
        return any(not each.untimed for each in self._open_failures(configuration))

    def _open_failures(self, configuration: Configuration) -> Iterator[Failure]:
        """Those whose execution has not succeeded since."""
        for failure in self.failures.get(configuration, ()):
            if not self.held(configuration, failure.group) >> failure.repetition & 1:
                yield failure

    def overlaps(self, other: "Coverage") -> bool:
        """Whether both have tried some cell."""
        if self.failures.keys() & other.failures.keys():
            return True
        return any(
            mask & other.measured[configuration].get(group, 0)
            for configuration in self.measured.keys() & other.measured.keys()
            for group, mask in self.measured[configuration].items()
        )

    def next_retake(self, configuration: Configuration, group: str, mask: int) -> int:
        """The retake number that these repetitions get if they are measured now."""
        if not self.retakes.rejected:
            return 0
        rejected = [
            retake + 1
            for retake in range(MOST_RETAKES)
            if self.retakes.is_rejected(configuration, group, retake, mask)
        ]
        failed = [
            failure.retake
            for failure in self.failures.get(configuration, ())
            if failure.group == group and mask >> failure.repetition & 1
        ]
        return max(rejected + failed, default=0)

    def standing_failures(self, configuration: Configuration, grid: Grid) -> list[Failure]:
        """Until a new attempt, a longer cap for a timeout, or its execution succeeds after all."""
        return [
            failure
            for failure in self._open_failures(configuration)
            if not self.retakes.is_rejected(
                configuration, failure.group, failure.retake, 1 << failure.repetition
            )
            and failure.attempt >= grid.attempt
            and (failure.status != "timeout" or grid.timeout_s <= failure.timeout_s)
        ]

    def missing(self, grid: Grid) -> Iterator[tuple[Configuration, Group, int]]:
        """Each configuration and group that is yet to be measured, with its repetitions."""
        for configuration, group, count in grid.cells():
            if grid.adaptive and not group.is_untimed:
                count = min(count, self.settled.get(configuration, count))
            if grid.budget_s and not group.is_untimed and configuration in self.first_seconds:
                groups = 1 if configuration == grid.default else len(grid.groups)
                count = min(count, grid.affordable(groups * self.first_seconds[configuration]))
            wanted = (1 << count) - 1 & self.scope & ~self.held(configuration, group.name)
            if wanted and not self.given_up(configuration, group, grid):
                yield configuration, group, wanted

    def given_up(self, configuration: Configuration, group: Group, grid: Grid) -> bool:
        # What only the simulator or profiler could not run still has its times.
        return configuration in self.failures and any(
            group.is_untimed or not failure.untimed
            for failure in self.standing_failures(configuration, grid)
        )

    def missing_rows(self, grid: Grid) -> int:
        if not self.measured and not self.failures and self.scope == WHOLE_SHARD:
            return grid.rows
        return grid.unchosen_rows + sum(wanted.bit_count() for *_, wanted in self.missing(grid))

    def rows_left_at_most(self, grid: Grid) -> int:
        """With every retake that may follow. Unlike the missing rows, it falls on a busy node."""
        return (MOST_RETAKES + 1) * grid.unchosen_rows + sum(
            wanted.bit_count() * (MOST_RETAKES + 1 - self.next_retake(each, group.name, wanted))
            for each, group, wanted in self.missing(grid)
        )

    def missing_repetitions(self, grid: Grid) -> int:
        """Those that any cell lacks."""
        return reduce(or_, (wanted for *_, wanted in self.missing(grid)), 0)

    def missing_timed_repetitions(self, grid: Grid) -> int:
        """As `missing_repetitions`, without the simulator's or the profiler's pass."""
        return self.missing_repetitions(replace(grid, untimed=None))

    def stored_rows(self, grid: Grid) -> int:
        """Successful executions that the grid asks for."""
        if not self.measured:
            return 0
        return sum(
            (self.held(configuration, group.name) & (1 << count) - 1).bit_count()
            for configuration, group, count in grid.cells()
        )

    def to_json(self) -> StoredCoverage:
        alike = defaultdict(list)
        for configuration, masks in sorted(self.measured.items()):
            alike[tuple(sorted(masks.items()))].append(configuration)
        return {
            "parameters": next(iter(self.tried), OpenMPConfiguration)._fields,
            "measured": [
                {
                    "repetitions": {group: f"{mask:x}" for group, mask in masks},
                    "configurations": configurations,
                    "seconds": [_short(self.seconds.get(each, 0)) for each in configurations],
                    "first_seconds": [self.first_seconds.get(each, 0) for each in configurations],
                }
                for masks, configurations in alike.items()
            ],
            "failures": sorted((key, sorted(each)) for key, each in self.failures.items()),
            "settled": sorted(self.settled.items()),
            "retakes": self.retakes.to_json(),
        }

    @classmethod
    def from_json(cls, stored: StoredCoverage) -> "Coverage":
        make = configuration_type(tuple(stored["parameters"]))
        coverage = cls(settled={make(each): count for each, count in stored["settled"]})
        coverage.retakes = Retakes.from_json(stored.get("retakes", {}), make)
        for entry in stored["measured"]:
            masks = {group: int(mask, 16) for group, mask in entry["repetitions"].items()}
            times = zip(entry["seconds"], entry.get("first_seconds", entry["seconds"]), strict=True)
            for values, (seconds, first) in zip(entry["configurations"], times, strict=True):
                configuration = make(values)
                coverage.measured[configuration] = masks
                if first:
                    coverage.first_seconds[configuration] = first
                if seconds:
                    coverage.seconds[configuration] = seconds
        for values, failures in stored["failures"]:
            coverage.failures[make(values)] = {Failure(*each) for each in failures}
        return coverage


def _short(seconds: float) -> float:
    return float(f"{seconds:.3g}")


@cache
def round_mask(round_: int, rounds: int) -> int:
    """Repetition r belongs to round r modulo `rounds`."""
    return int(("0" * (rounds - 1) + "1") * (MAX_REPETITIONS // rounds + 1), 2) << round_


def repetitions_in(mask: int) -> list[int]:
    return [position for position, bit in enumerate(f"{mask:b}"[::-1]) if bit == "1"]
