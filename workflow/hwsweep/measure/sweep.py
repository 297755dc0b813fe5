"""Measuring what one shard lacks, in rounds of fresh processes and in shuffled order."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.measure import callgrind
from hwsweep.measure.blocks import described, timed
from hwsweep.measure.disturbance import Retaker
from hwsweep.measure.harness import (
    WAIT_POLICY,
    Harness,
    RegionFailure,
    Run,
    environment,
)
from hwsweep.measure.instances import Instance
from hwsweep.measure.probe import Node
from hwsweep.store.coverage import repetitions_in
from hwsweep.store.schema import Block
from hwsweep.store.writer import ShardWriter
from hwsweep.study.config import Config
from hwsweep.study.grid import UNBOUND, Configuration, Grid, Group

# Switching groups disturbs the caches, which only a short execution would notice.
_REWARM_BELOW_S = 0.001
# Groups are asked for together until they take about this long.
_EXCHANGE_S = 0.5
# What a check may cost: a job's first, a configuration's first, and the later ones.
_CHECK_SHARD_S, _CHECK_CONFIGURATION_S, _CHECK_AGAIN_S = 2.0, 0.01, 0.00025
# The tests check the built-in regions whole, and a job's first check covers its compiler.
_CHECK_BUILT_IN_S = 0.001
_SIMULATOR_BYTES = 300 << 20

# The blocks that one configuration needs, not yet measured.
Visit = list[Block]


@dataclass
class Sweep:
    config: Config
    grid: Grid
    node: Node
    instance: Instance
    # Whether the region is the user's.
    is_own: bool
    writer: ShardWriter
    shuffler: random.Random
    retaker: Retaker
    on_flush: Callable[[], None]

    def __post_init__(self) -> None:
        self.seconds_in_region = 0.0
        self._running: set[Harness] = set()
        self._stopping = False
        self._pauses = 0
        self._checked: set[Configuration] = set()

    def note_pause(self) -> None:
        """The job was suspended, as by Ctrl-Z, while the time cap ran on."""
        self._pauses += 1

    def warnings(self) -> list[str]:
        return []

    def stop(self) -> None:
        """Safe in a signal handler. The sweep then raises Interrupted between two blocks."""
        self._stopping = True
        for harness in list(self._running):
            harness.kill()

    def measure_natively(self, up_to: int) -> None:
        """Measure the missing repetitions below `up_to`."""

        def is_missing() -> bool:
            return bool(self.writer.coverage.missing_timed_repetitions(self.grid) % (1 << up_to))

        self.retaker.until_undisturbed(lambda: self._measure_rounds(up_to), is_missing)

    def _measure_rounds(self, up_to: int) -> None:
        rounds = self.config.rounds
        for round_ in range(min(rounds, up_to)):
            mask = sum(1 << repetition for repetition in range(round_, up_to, rounds))
            launches = defaultdict(list)
            for visit in self._visits(round_, mask, simulated=False):
                # OpenMP reads these two once, when the process starts.
                launches[visit[0].configuration[:2]].append(visit)
            for visits in self.shuffler.sample(list(launches.values()), len(launches)):
                self._work_through(visits, self._start_natively, self._time)
            self.retaker.end_round()

    def simulate(self) -> None:
        """Nothing here is timed, so the simulations share out the cores."""
        by_threads = defaultdict(list)
        for visit in self._visits(0, -1, simulated=True):
            by_threads[visit[0].configuration.threads].append(visit)
        if not by_threads:
            return
        room = psutil.virtual_memory().available // (self.instance.size_bytes + _SIMULATOR_BYTES)
        workers = max(1, min(self.node.hardware.cores, room // 2))
        pieces = -(-workers // len(by_threads))
        launches = [visits[at::pieces] for visits in by_threads.values() for at in range(pieces)]

        def work(visits: list[Visit]) -> None:
            with TemporaryDirectory(prefix="hwsweep-") as scratch:
                dumps = Path(scratch)
                self._work_through(
                    visits,
                    lambda configuration: self._start_simulator(configuration, dumps),
                    lambda harness, visit: self._count(harness, visit, dumps),
                )

        with ThreadPoolExecutor(workers) as pool:
            try:
                list(pool.map(work, launches))
            except BaseException:
                self.stop()
                raise

    def _visits(self, round_: int, mask: int, simulated: bool) -> list[Visit]:
        visits = defaultdict(list)
        for configuration, group, wanted in self.writer.coverage.missing(self.grid):
            if wanted & mask and (group.source == "simulated") == simulated:
                repetitions = repetitions_in(wanted & mask)
                visits[configuration].append(self._block(configuration, group, repetitions, round_))
        for visit in visits.values():
            self.shuffler.shuffle(visit)
        return self.shuffler.sample(list(visits.values()), len(visits))

    def _block(
        self, configuration: Configuration, group: Group, repetitions: Sequence[int], round_: int
    ) -> Block:
        chosen_by = "adaptive" if self.grid.adaptive or self.grid.budget_s else "exhaustive"
        if configuration == self.grid.default:
            chosen_by = "default"
        block = Block(configuration, group, repetitions, round_, chosen_by, self.grid.timeout_s)
        precision = self.instance.precision
        return replace(block, precision=precision, form="cpu") if precision else block

    def _work_through(
        self,
        visits: list[Visit],
        start: Callable[[Configuration], Harness],
        measure: Callable[[Harness, Visit], None],
    ) -> None:
        """A failure costs its configuration; the rest go on in a new process."""
        killed = False
        while visits:
            set_up, pauses = False, self._pauses
            try:
                with self._watched(start(visits[0][0].configuration)) as harness:
                    try:
                        harness.await_setup()
                    finally:
                        self.instance.require_unedited()
                    set_up = True
                    while visits:
                        measure(harness, visits[0])
                        visits.pop(0)
                        killed = False
            except RegionFailure as failure:
                if self._stopping:
                    raise Interrupted("Stopped.") from None
                if failure.status == "timeout" and self._pauses > pauses:
                    continue
                if not failure.from_outside:
                    # Set-up does not depend on the schedule, so it would fail for all alike.
                    for _ in range(1 if set_up else len(visits)):
                        self._record(visits.pop(0)[0], failure)
                elif killed:
                    raise HwsweepError(
                        f"The harness was ended from outside twice ({failure}), as happens when "
                        "memory runs out. Free some or use a smaller size, then run again."
                    ) from None
                # A signal from outside says nothing about the region: it is never a row.
                killed = failure.from_outside

    @contextmanager
    def _watched(self, harness: Harness) -> Iterator[Harness]:
        self._running.add(harness)
        try:
            with harness:
                if self._stopping:
                    raise Interrupted("Stopped.")
                yield harness
        finally:
            self._running.discard(harness)

    def _record(self, block: Block, failure: RegionFailure) -> None:
        first = block.repetitions[:1]
        self.writer.add(
            replace(block, repetitions=first, status=failure.status, error=str(failure))
        )

    def _flush_if_due(self) -> None:
        if self.writer.flush_if_due():
            self.on_flush()

    def _start_natively(self, configuration: Configuration) -> Harness:
        threads, affinity = configuration[:2]
        env = environment(self.node.topology, threads, affinity, WAIT_POLICY)
        return self._start([], threads, self.grid.timeout_s, env)

    def _start(
        self, launcher: list[str], threads: int, cap_s: float, env: dict[str, str]
    ) -> Harness:
        command, env = [*launcher, str(self.instance.program)], env | self.instance.variables
        return Harness(command, self.instance.size_bytes, threads, cap_s, env, self._flush_if_due)

    def _time(self, harness: Harness, visit: Visit) -> None:
        self._flush_if_due()
        _require_pinned(harness, visit[0].configuration)
        before = harness.seconds_in_region
        harness.select(visit[0].configuration)
        harness.check(self._check_seconds(visit[0].configuration), self.shuffler.getrandbits(16))
        rewarm = int(self.config.warmup > 0 and harness.last_execution_s < _REWARM_BELOW_S)
        # The checked execution was the first of the warm-up.
        warmups = max(self.config.warmup - 1, rewarm)
        block_s = harness.last_execution_s * len(visit[0].repetitions)
        while visit:
            blocks = visit[: 1 + int(_EXCHANGE_S / max(block_s, 1e-6))]
            runs = [Run(rewarm, len(block.repetitions), block.group.events) for block in blocks]
            runs[0], warmups = runs[0]._replace(warmups=warmups), rewarm
            for block, done in zip(blocks, harness.run_all(runs), strict=True):
                self.writer.add(timed(block, harness, done))
            del visit[: len(blocks)]
        self.seconds_in_region += harness.seconds_in_region - before

    def _check_seconds(self, configuration: Configuration) -> float:
        if configuration in self._checked:
            return _CHECK_AGAIN_S if self.is_own else 0
        self._checked.add(configuration)
        if len(self._checked) == 1:
            return _CHECK_SHARD_S
        return _CHECK_CONFIGURATION_S if self.is_own else _CHECK_BUILT_IN_S

    def _start_simulator(self, configuration: Configuration, dumps: Path) -> Harness:
        valgrind, threads = self.node.builder.valgrind, configuration.threads
        assert valgrind
        # Callgrind runs one thread at a time: one that spins would be counted for its whole turn,
        # and pinning would only crowd the simulations onto the same cores.
        env = environment(self.node.topology, threads, UNBOUND, "passive")
        command = callgrind.command(valgrind, self.node.hardware, threads, dumps / "dump")
        return self._start(command, threads, self.grid.timeout_s * callgrind.TIME_CAP_FACTOR, env)

    def _count(self, harness: Harness, visit: Visit, dumps: Path) -> None:
        self._flush_if_due()
        (block,) = visit
        for stale in dumps.iterdir():
            stale.unlink()
        harness.select(block.configuration)
        harness.reset()
        # One execution fills the simulated caches. It is counted and dropped, so that it also
        # warms the code which does the counting.
        warmups = min(self.config.warmup, 1)
        harness.run(0, warmups + len(block.repetitions))
        files = sorted(dumps.glob("dump.*"), key=lambda path: int(path.suffix[1:]))[warmups:]
        if len(files) != len(block.repetitions):
            raise HwsweepError("Callgrind wrote no counts. Check the free space in TMPDIR.")
        counts = [callgrind.parse_counts(path.read_text(errors="replace")) for path in files]
        self.writer.add(described(block, harness, counts=np.array(counts)))


def _require_pinned(harness: Harness, configuration: Configuration) -> None:
    cpus = str(harness.cpus).split(",")
    if configuration.affinity != UNBOUND and ("-1" in cpus or len(set(cpus)) < len(cpus)):
        raise HwsweepError(
            f"The OpenMP runtime did not give each thread a CPU of its own (got {harness.cpus}). "
            "Check the job's CPU mask, and that the runtime honours OMP_PLACES."
        )
