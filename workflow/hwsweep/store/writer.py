"""Appends one collector's measurements to a shard as they come."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from hwsweep.errors import Interrupted
from hwsweep.files import TEMPORARY_PREFIX
from hwsweep.store.coverage import WHOLE_SHARD, Coverage
from hwsweep.store.lease import Lease
from hwsweep.store.measurement import Measurement
from hwsweep.store.part import Footer, write_part
from hwsweep.store.provenance import ActiveIdentity, CollectorRecord
from hwsweep.store.schema import COLLECTOR, NODE_SHARING, Block, executions_table
from hwsweep.store.shard import StoredShard, compact, holdings, part_paths, set_aside
from hwsweep.study.grid import Configuration, Shard, Values

# With the harness's 15 s between checks, a kill loses less than a minute.
FLUSH_AFTER_S = 30.0
# Clusters ration inodes, and a shard may run for days.
_MOST_PARTS = 64
# How long a round's collector waits for its turn to compact. The next run does what it leaves.
_TURN_S = 60


class ShardWriter:
    """The caller holds the lease: the shard's, or with a narrower `scope` that of one round.

    It goes on with the measurement that `held` uses. `coverage` includes rows that are not yet on
    disk.
    """

    def __init__(
        self,
        folder: Path,
        shard: Shard,
        pin: ActiveIdentity,
        held: StoredShard,
        lease: Lease,
        sitting: Callable[[], CollectorRecord],
        scope: int = WHOLE_SHARD,
    ) -> None:
        self._folder, self._shard, self._pin = folder, shard, pin
        self._lease, self._sitting = lease, sitting
        self._series, self._history = held.used.series, dict(held.used.history)
        self._blocks: list[Block] = []
        # The places of the timed blocks whose other load is not yet known.
        self.awaiting_load: list[int] = []
        self.before_flush: Callable[[], None] = lambda: None
        self.on_block: Callable[[Block], None] = lambda _: None
        self._flushed_at = time.monotonic()
        # What is settled or rejected, and not yet on disk.
        self._decided = Coverage()
        # Simulations run side by side.
        self._mutex = threading.RLock()
        self.is_alone = scope == WHOLE_SHARD
        for leftover in folder.glob(TEMPORARY_PREFIX + "*") if self.is_alone else ():
            leftover.unlink(missing_ok=True)
        for damage in held.damaged:
            set_aside(damage)
        self.coverage = Coverage(scope=scope)
        self.coverage.update(held.coverage)
        self.rows_added = 0

    def add(self, block: Block) -> None:
        with self._mutex:
            retake = self.coverage.next_retake(block.configuration, block.group.name, block.mask)
            if retake or block.status != "ok":
                block = replace(block, attempt=self._pin.attempt, retake=retake)
            if block.is_timed:
                self.awaiting_load.append(len(self._blocks))
            self._blocks.append(block)
            self.coverage.add(block)
            self.rows_added += len(block.repetitions)
            self.on_block(block)

    def note_load(self, loads: Iterable[float], limit: float) -> None:
        """One for each block that awaits it. Those above the limit are to be measured again."""
        for at, load in zip(self.awaiting_load, loads, strict=False):
            block = self._blocks[at] = replace(self._blocks[at], other_load=load)
            if load > limit:
                self.reject(block.configuration, block.group.name, block.retake, block.mask)
        self.awaiting_load = []

    def reject(self, configuration: Values, group: str, retake: int, mask: int) -> None:
        for coverage in (self.coverage, self._decided):
            coverage.retakes.reject(configuration, group, retake, mask)

    def settle(self, configuration: Configuration, repetitions: int) -> None:
        self._decided.settled[configuration] = self.coverage.settled[configuration] = repetitions

    def flush_if_due(self) -> bool:
        with self._mutex:
            due = time.monotonic() - self._flushed_at >= FLUSH_AFTER_S
            if due:
                self.flush()
                if len(part_paths(self._folder)) > _MOST_PARTS:
                    self._compact(None, 0)
            return due

    def flush(self) -> None:
        with self._mutex:
            self._flushed_at = time.monotonic()
            if not self._blocks:
                return
            self.before_flush()
            self._require_lease()
            coverage = Coverage()
            coverage.update(self._decided)
            for block in self._blocks:
                coverage.add(block)
            sitting = self._sitting()
            identity = self._pin.identity.name
            table = executions_table(self._shard, identity, sitting.node, self._blocks)
            table = table.append_column(COLLECTOR, pa.repeat(sitting.id, len(table)))
            if sitting.shared_node is not None:
                sharing = "shared" if sitting.shared_node else "exclusive"
                table = table.append_column(NODE_SHARING, pa.repeat(sharing, len(table)))
            footer = Footer(self._pin, coverage, [sitting], self._series, self._history)
            write_part(self._folder, table, footer)
            self._history = footer.seen
            self._blocks, self.awaiting_load, self._decided = [], [], Coverage()

    def finish(self) -> None:
        self.flush()
        self._require_lease()
        decided = Measurement([], self._decided, self._series, self._history)
        self._compact(None if self._decided == Coverage() else decided, _TURN_S)

    def stored(self) -> Measurement:
        """As it is on disk, with the other rounds."""
        own = Measurement(series=self._series, history=self._history)
        return holdings(self._folder).going_on_from(own)

    def read_other_rounds(self) -> None:
        if not self.is_alone:
            self.coverage.update(self.stored().coverage)

    def _compact(self, decided: Measurement | None, patience_s: float) -> None:
        """Only under the shard's own lease, so that no two delete each other's parts."""
        if self.is_alone:
            compact(self._folder, decided)
        elif (lease := Lease(self._folder)).acquire_within(patience_s):
            try:
                compact(self._folder, decided)
            finally:
                lease.release()

    def _require_lease(self) -> None:
        if not self._lease.is_held():
            raise Interrupted(
                f"Another collector took over {self._shard} while this one was stalled, "
                "and measures the rest."
            )
