"""Measuring what one kernel's shard lacks: rounds of fresh processes, then the counter pass."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hwsweep.measure.disturbance import Retaker
from hwsweep.measure.gpu.session import KernelFailure, Session
from hwsweep.regions.problems import Problem
from hwsweep.store.coverage import repetitions_in
from hwsweep.store.schema import Block
from hwsweep.store.writer import ShardWriter
from hwsweep.study.config import Config
from hwsweep.study.grid import TIME_ONLY, Grid, Group, Values
from hwsweep.study.suite import precision_of


@dataclass
class KernelSweep:
    config: Config
    # A guided search replaces it as it chooses.
    grid: Grid
    search: str
    problem: Problem
    session: Session
    writer: ShardWriter
    shuffler: random.Random
    retaker: Retaker
    # Called between configurations, to store what is measured.
    between: Callable[[], None]
    # Of a computation.
    form: str | None = None

    def __post_init__(self) -> None:
        self.seconds_in_region = 0.0
        self._checked: set[Values] = set()
        self._pauses = 0
        kernel, size = self.problem.kernel, self.problem.size
        self._dimensions = " ".join(f"{k}={v}" for k, v in kernel.dimensions(size).items())
        self._working_set_bytes = kernel.working_set_bytes(size)

    def note_pause(self) -> None:
        """The job was suspended, as by Ctrl-Z, while the time cap ran on."""
        self._pauses += 1

    def stop(self) -> None:
        self.session.stop()

    def warnings(self) -> list[str]:
        return []

    def _share_of(self, round_: int) -> range:
        return range(round_, self.grid.repetitions, self.config.rounds)

    def try_out(self, configuration: Values) -> float | None:
        """Its first round, for a search. Returns the median time, or None if it failed."""
        return self._time(configuration, self._share_of(0), 0)

    def time_all(self) -> None:
        def is_missing() -> bool:
            return bool(self.writer.coverage.missing_timed_repetitions(self.grid))

        self.retaker.until_undisturbed(self._time_rounds, is_missing)

    def _time_rounds(self) -> None:
        for round_ in range(min(self.config.rounds, self.grid.repetitions)):
            mask = sum(1 << repetition for repetition in self._share_of(round_))
            visits = [
                (configuration, repetitions_in(wanted & mask))
                for configuration, group, wanted in self.writer.coverage.missing(self.grid)
                if wanted & mask and not group.is_untimed
            ]
            self.shuffler.shuffle(visits)
            for configuration, repetitions in visits:
                self._time(configuration, repetitions, round_)
            self.session.restart()

    def count_all(self) -> None:
        alike = defaultdict(list)
        for configuration, group, wanted in self.writer.coverage.missing(self.grid):
            if group.is_untimed:
                alike[group, wanted].append(configuration)
        for (group, wanted), configurations in alike.items():
            repetitions = repetitions_in(wanted)
            proven = any(group.name in held for held in self.writer.coverage.measured.values())
            passes = self.session.count(configurations, group.events, len(repetitions), proven)
            for each, counts in passes:
                block = self._block(each, group, repetitions, 0)
                if isinstance(counts, KernelFailure):
                    self.writer.add(_failed(block, counts))
                else:
                    self.writer.add(replace(block, counts=counts))
                self.between()

    def _time(self, configuration: Values, repetitions: Sequence[int], round_: int) -> float | None:
        block, pauses = self._block(configuration, TIME_ONLY, repetitions, round_), self._pauses
        self.between()
        check = configuration not in self._checked
        try:
            times = self.session.time(configuration, self.config.warmup, len(repetitions), check)
        except KernelFailure as failure:
            if failure.status == "timeout" and self._pauses > pauses:
                return self._time(configuration, repetitions, round_)
            self.writer.add(_failed(block, failure))
            return None
        self._checked.add(configuration)
        self.seconds_in_region += float(times.sum())
        self.writer.add(replace(block, time_s=times, transfer_s=self.session.transfer_s))
        return float(np.median(times))

    def _block(
        self, configuration: Values, group: Group, repetitions: Sequence[int], round_: int
    ) -> Block:
        kernel, working_set_bytes = self.problem.kernel, self._working_set_bytes
        if kernel.shaped_by:
            working_set_bytes = kernel.working_set_bytes(self.problem.size, None, configuration)
        return Block(
            configuration,
            group,
            repetitions,
            round_,
            self.search,
            self.grid.timeout_s,
            working_set_bytes=working_set_bytes,
            dimensions=self._dimensions,
            precision=precision_of(self.problem.size),
            form=self.form,
        )


def _failed(block: Block, failure: KernelFailure) -> Block:
    first = block.repetitions[:1]
    return replace(block, repetitions=first, status=failure.status, error=str(failure))
