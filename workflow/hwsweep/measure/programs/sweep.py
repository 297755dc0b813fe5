"""Measuring what a program's regions lack at one size. Each run serves all of them."""

import logging
import random
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hwsweep.errors import HwsweepError
from hwsweep.measure.disturbance import Retaker
from hwsweep.measure.harness import RegionFailure
from hwsweep.measure.preload.recording import Recorded, Seen
from hwsweep.measure.programs.runs import Runner, why_not_as_asked
from hwsweep.regions.own_files import content_hash
from hwsweep.regions.programs import ProgramRegion, SweptProgram
from hwsweep.store.schema import Block
from hwsweep.store.uncounted import NO_DESCRIPTORS
from hwsweep.store.writer import ShardWriter
from hwsweep.study.grid import Configuration, Grid, Group

log = logging.getLogger(__name__)


class Member(NamedTuple):
    region: ProgramRegion
    grid: Grid
    writer: ShardWriter


# The rows that one run is to give, not yet measured.
Wanted = list[tuple[Member, Block]]


@dataclass
class ProgramSweep:
    source: SweptProgram
    size: str
    members: Sequence[Member]
    runner: Runner
    shuffler: random.Random
    retaker: Retaker
    on_flush: Callable[[], None]
    seconds_in_region: float = 0
    _uncounted: set[str] = field(default_factory=set)

    def stop(self) -> None:
        self.runner.stop()

    def note_pause(self) -> None:
        self.runner.note_pause()

    def warnings(self) -> list[str]:
        return sorted(self._uncounted)

    def measure(self) -> None:
        def is_missing() -> bool:
            return any(m.writer.coverage.missing_timed_repetitions(m.grid) for m in self.members)

        self.retaker.until_undisturbed(lambda: self._measure_rounds(simulated=False), is_missing)
        self._measure_rounds(simulated=True)

    def _measure_rounds(self, simulated: bool) -> None:
        for repetition in range(self.members[0].grid.repetitions):
            runs = self._runs(repetition, simulated)
            for wanted in self.shuffler.sample(runs, len(runs)):
                # Another group's run may have failed since.
                if wanted := [each for each in wanted if _is_missing(*each)]:
                    self._run(wanted)
                if sum(member.writer.flush_if_due() for member in self.members):
                    self.on_flush()
            self.retaker.end_round()

    def _runs(self, repetition: int, simulated: bool) -> list[Wanted]:
        runs: dict[object, Wanted] = defaultdict(list)
        for member in self.members:
            for configuration, group, wanted in member.writer.coverage.missing(member.grid):
                if wanted >> repetition & 1 and group.is_untimed == simulated:
                    # The simulator ignores affinity.
                    key = configuration.threads if simulated else (configuration, group)
                    block = self._block(member.grid, configuration, group, repetition)
                    runs[key].append((member, block))
        return list(runs.values())

    def _block(self, grid: Grid, configuration: Configuration, group: Group, number: int) -> Block:
        chosen_by = "default" if configuration == grid.default else "exhaustive"
        arguments = shlex.join(self.source.program.sizes[self.size])
        block = Block(configuration, group, [number], number, chosen_by, grid.timeout_s)
        return replace(block, dimensions=arguments)

    def _run(self, wanted: Wanted) -> None:
        first = wanted[0][1]
        self._require_same_build()
        try:
            recorded = self.runner.run(first.configuration, first.group)
        except RegionFailure as failure:
            blocks = [replace(b, status=failure.status, error=str(failure)) for _, b in wanted]
        else:
            # A stored row is never measured again, so its counts would be lost for good.
            if NO_DESCRIPTORS in recorded.uncounted:
                threads = first.configuration.threads
                raise HwsweepError(f"{self.source.name} on {threads} threads: {NO_DESCRIPTORS}")
            for cause in recorded.uncounted - self._uncounted:
                log.warning("%s at size %s: %s", self.source.name, self.size, cause)
            self._uncounted |= recorded.uncounted
            seen = self._by_site(recorded)
            blocks = [
                self._measured(block, seen.get(self._site(member.region)))
                for member, block in wanted
            ]
        self._require_same_build()
        for (member, _), block in zip(wanted, blocks, strict=True):
            member.writer.add(block)

    def _require_same_build(self) -> None:
        if changed := self.source.changed_files(self.size):
            raise HwsweepError(
                f"{changed[0]} has changed or gone since the regions of program "
                f"{self.source.name} were found. Run again, and leave it as it is meanwhile."
            )

    def _site(self, region: ProgramRegion) -> tuple[str | None, int]:
        return self.source.recorded_hashes[region.site.module], region.site.offset

    def _by_site(self, recorded: Recorded) -> dict[tuple[str | None, int], Seen]:
        """By content, since PATH or the loader may have picked another file than in the probe."""
        assert self.source.inventory
        known = self.source.inventory.modules.values()
        hashes = {seen.path: content_hash(seen.path) for seen in recorded.regions.values()}
        names = {(self.source.root / name).resolve().name for name in self.source.inventory.modules}
        for path, found in hashes.items():
            if path.name in names and found not in known:
                raise HwsweepError(
                    f"Program {self.source.name} ran {path}, which is not the file in which its "
                    "regions were found. Restore that, or delete the program's _program.json "
                    "from the store to find them again."
                )
        return {(hashes[s.path], place.offset): s for place, s in recorded.regions.items()}

    def _measured(self, block: Block, seen: Seen | None) -> Block:
        if not seen:
            return replace(block, status="run_failed", error="this run did not reach the region")
        if reason := why_not_as_asked(seen, block.configuration.threads):
            return replace(block, status="run_failed", error=reason)
        events = block.group.events
        counts = np.array([[seen.counts.get(event, np.nan) for event in events]])
        if block.group.is_untimed:
            if not seen.counts:
                return replace(block, status="run_failed", error="Callgrind wrote no counts")
            return replace(block, counts=counts)
        busiest = np.array([seen.busiest]) if seen.busiest else None
        self.seconds_in_region += seen.seconds
        time_s = np.array([seen.seconds / seen.calls])
        return replace(block, time_s=time_s, counts=counts, busiest_cycles=busiest)


def _is_missing(member: Member, block: Block) -> bool:
    return not member.writer.coverage.given_up(block.configuration, block.group, member.grid)
