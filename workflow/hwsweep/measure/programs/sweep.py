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
from hwsweep.measure.launch.whole_run import WholeRun
from hwsweep.measure.preload.recording import Recorded, Seen
from hwsweep.measure.programs.runs import Outcome, Runner, Watch, why_not_as_asked
from hwsweep.regions.own_files import content_hash
from hwsweep.regions.program_space import named
from hwsweep.regions.programs import ProgramRegion, SweptProgram, marked_name
from hwsweep.store.provenance import IGNORES_THREADS
from hwsweep.store.schema import Block
from hwsweep.store.uncounted import NO_DESCRIPTORS
from hwsweep.store.writer import ShardWriter
from hwsweep.study.grid import Grid, Group, Values

log = logging.getLogger(__name__)

# The kernel may count CPU time in ticks of 10 ms.
_CPU_TIME_ERROR_S = 0.02


class Member(NamedTuple):
    region: ProgramRegion
    grid: Grid
    writer: ShardWriter


# The rows that one run is to give, not yet measured.
Wanted = list[tuple[Member, Block]]
# A marked region's name, or the hash of a parallel one's file and its offset there.
_Key = str | tuple[str | None, int]


@dataclass
class ProgramSweep:
    source: SweptProgram
    size: str
    # A search replaces them as it chooses.
    members: Sequence[Member]
    runner: Runner
    shuffler: random.Random
    retaker: Retaker
    on_flush: Callable[[], None]
    seconds_in_region: float = 0
    _warnings: set[str] = field(default_factory=set)

    def stop(self) -> None:
        self.runner.stop()

    def note_pause(self) -> None:
        self.runner.note_pause()

    def warnings(self) -> list[str]:
        return sorted(self._warnings)

    def measure(self) -> None:
        def is_missing() -> bool:
            return any(m.writer.coverage.missing_timed_repetitions(m.grid) for m in self.members)

        self.retaker.until_undisturbed(lambda: self._measure_rounds(simulated=False), is_missing)
        self._measure_rounds(simulated=True)

    def try_out(self, configuration: Values) -> Block | None:
        """Its first run, for a search. Returns the whole run's row, if that was wanted."""
        runs, whole = defaultdict(list), None
        for member in self.members:
            if configuration not in member.writer.coverage.tried:
                block = self._block(member.grid, configuration, member.grid.groups[0], 0)
                runs[_run_of(member, block)].append((member, block))
        for wanted in runs.values():
            rows = zip(wanted, self._run(wanted), strict=True)
            whole = next((block for (member, _), block in rows if member.region.is_run), whole)
        return whole

    def _measure_rounds(self, simulated: bool) -> None:
        for repetition in range(self.members[0].grid.repetitions):
            runs = self._runs(repetition, simulated)
            for wanted in self.shuffler.sample(runs, len(runs)):
                # Another group's run may have failed since.
                if wanted := [each for each in wanted if _is_missing(*each)]:
                    self._run(wanted)
            self.retaker.end_round()

    def _runs(self, repetition: int, simulated: bool) -> list[Wanted]:
        runs: dict[object, Wanted] = defaultdict(list)
        for member in self.members:
            for configuration, group, wanted in member.writer.coverage.missing(member.grid):
                if wanted >> repetition & 1 and group.is_untimed == simulated:
                    block = self._block(member.grid, configuration, group, repetition)
                    runs[_run_of(member, block)].append((member, block))
        return list(runs.values())

    def _block(self, grid: Grid, configuration: Values, group: Group, number: int) -> Block:
        program = self.source.program
        chosen_by = "default" if configuration == grid.default else program.search
        arguments = shlex.join(program.sizes[self.size])
        return Block(
            configuration, group, [number], number, chosen_by, grid.timeout_s, dimensions=arguments
        )

    def _run(self, wanted: Wanted) -> list[Block]:
        first = wanted[0][1]
        self._require_same_build()
        try:
            outcome = self.runner.run(first.configuration, first.group, self._watch(wanted))
        except RegionFailure as failure:
            blocks = [replace(b, status=failure.status, error=str(failure)) for _, b in wanted]
        else:
            # A stored row is never measured again, so its counts would be lost for good.
            if NO_DESCRIPTORS in outcome.recorded.uncounted:
                raise HwsweepError(
                    f"{self.source.name} with {first.configuration}: {NO_DESCRIPTORS}"
                )
            self._warn(outcome, first.configuration)
            seen = self._seen(outcome.recorded)
            blocks = [
                _whole(block, outcome) if member.region.is_run else self._inner(member, block, seen)
                for member, block in wanted
            ]
            self.seconds_in_region += outcome.whole.seconds * (not first.group.is_untimed)
        self._require_same_build()
        for (member, _), block in zip(wanted, blocks, strict=True):
            member.writer.add(block)
        if sum(member.writer.flush_if_due() for member in self.members):
            self.on_flush()
        return blocks

    def _watch(self, wanted: Wanted) -> Watch:
        inner = [member.region for member, _ in wanted if not member.region.is_run]
        if any(region.site for region in inner):
            return Watch.REGIONS
        return Watch.MARKERS if inner else Watch.NOTHING

    def _warn(self, outcome: Outcome, configuration: Values) -> None:
        trial = self.source.trials[self.size]
        unknown = {*map(marked_name, outcome.recorded.marked)} - {*trial.calls, *trial.left_out}
        causes = {
            f"The marked region {name} is not measured, as the probe's run did not reach it. "
            "Fix: list first the parameters' values that do, and delete the store's _program.json."
            for name in unknown
        }
        causes |= {*outcome.recorded.uncounted, *outcome.whole.notes}
        if self._ignores_threads(outcome.whole, configuration):
            causes.add(self.source.name + IGNORES_THREADS)
        for cause in sorted(causes - self._warnings):
            log.warning("%s at size %s: %s", self.source.name, self.size, cause)
        self._warnings |= causes

    def _ignores_threads(self, run: WholeRun, configuration: Values) -> bool:
        """An MPI launcher has work of its own, and one thread count makes no claim to scale."""
        values = named(configuration)
        most_s = (int(values["threads"]) + 0.5) * run.seconds + _CPU_TIME_ERROR_S
        if run.cpu_s <= most_s or "ranks" in values:
            return False
        return len({named(each)["threads"] for each in self.members[0].grid.configurations}) > 1

    def _require_same_build(self) -> None:
        if changed := self.source.changed_files(self.size):
            raise HwsweepError(
                f"{changed[0]} has changed or gone since the regions of program "
                f"{self.source.name} were found. Run again, and leave it as it is meanwhile."
            )

    def _seen(self, recorded: Recorded) -> dict[_Key, Seen]:
        """By content, since PATH or the loader may have picked another file than in the probe."""
        assert self.source.inventory
        known = self.source.inventory.modules.values()
        hashes = {path: content_hash(path) for path in {s.path for s in recorded.regions.values()}}
        names = {(self.source.root / name).resolve().name for name in self.source.inventory.modules}
        for path, found in hashes.items():
            if path.name in names and found not in known:
                raise HwsweepError(
                    f"Program {self.source.name} ran {path}, which is not the file in which its "
                    "regions were found. Restore that, or delete the program's _program.json "
                    "from the store to find them again."
                )
        seen: dict[_Key, Seen] = {marked_name(name): s for name, s in recorded.marked.items()}
        return seen | {(hashes[s.path], place.offset): s for place, s in recorded.regions.items()}

    def _inner(self, member: Member, block: Block, every: dict[_Key, Seen]) -> Block:
        site, hashes = member.region.site, self.source.recorded_hashes
        seen = every.get((hashes[site.module], site.offset) if site else member.region.short_name)
        if not seen and self.source.program.has_own_space:
            # A parameter may well choose another way through the program.
            return replace(block, calls=0)
        if not seen:
            return replace(block, status="run_failed", error="this run did not reach the region")
        if reason := why_not_as_asked(seen, block.configuration.threads) if site else seen.fault:
            return replace(block, status="run_failed", error=reason)
        block = replace(block, counts=_counts(block, seen.counts), calls=seen.calls)
        if block.group.is_untimed:
            failed = replace(block, status="run_failed", error="Callgrind wrote no counts")
            return block if seen.counts else failed
        busiest = np.array([seen.busiest]) if seen.busiest else None
        return replace(block, time_s=np.array([seen.seconds / seen.calls]), busiest_cycles=busiest)


def _run_of(member: Member, block: Block) -> object:
    """Equal for the rows that one run can give."""
    if block.group.is_untimed:
        # The simulator ignores affinity.
        values = zip(block.configuration._fields, block.configuration, strict=True)
        return tuple(value for name, value in values if name != "affinity")
    # The CPU has no counters to count a group twice, inside the program and round it.
    return block.configuration, block.group, member.region.is_run and bool(block.group.events)


def _whole(block: Block, outcome: Outcome) -> Block:
    time_s, counts = np.array([outcome.whole.seconds]), _counts(block, outcome.whole.counts)
    return replace(block, time_s=time_s, counts=counts, calls=1, metrics=outcome.metrics)


def _counts(block: Block, counts: dict[str, float]) -> np.ndarray:
    return np.array([[counts.get(event, np.nan) for event in block.group.events]])


def _is_missing(member: Member, block: Block) -> bool:
    return not member.writer.coverage.given_up(block.configuration, block.group, member.grid)
