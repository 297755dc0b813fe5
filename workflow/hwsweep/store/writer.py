"""Appends one collector's measurements to a shard as they come."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from hwsweep.errors import Interrupted
from hwsweep.files import TEMPORARY_PREFIX
from hwsweep.store.coverage import WHOLE_SHARD, Coverage
from hwsweep.store.lease import Lease
from hwsweep.store.part import Footer, write_part
from hwsweep.store.provenance import Pin, Sitting
from hwsweep.store.schema import NODE_SHARING, Block, executions_table
from hwsweep.store.shard import compact, holdings, part_paths, set_aside
from hwsweep.study.grid import Configuration, Shard

# With the harness's 15 s between checks, a kill loses less than a minute.
FLUSH_AFTER_S = 30.0
# Clusters ration inodes, and a shard may run for days.
_MOST_PARTS = 64
# How long a round's collector waits for its turn to compact. The next run does what it leaves.
_TURN_S = 60


class ShardWriter:
    """The caller holds the lease: the shard's, or with a narrower `scope` that of one round.

    `coverage` includes rows that are not yet on disk.
    """

    def __init__(
        self,
        folder: Path,
        shard: Shard,
        pin: Pin,
        lease: Lease,
        sitting: Callable[[], Sitting],
        scope: int = WHOLE_SHARD,
    ) -> None:
        self._folder, self._shard, self._pin = folder, shard, pin
        self._lease, self._sitting = lease, sitting
        self._blocks: list[Block] = []
        self._flushed_at = time.monotonic()
        self._settled: dict[Configuration, int] = {}
        # Simulations run side by side.
        self._mutex = threading.RLock()
        self._is_alone = scope == WHOLE_SHARD
        for leftover in folder.glob(TEMPORARY_PREFIX + "*") if self._is_alone else ():
            leftover.unlink(missing_ok=True)
        held = holdings(folder)
        for damage in held.damaged:
            set_aside(damage)
        self.coverage = replace(held.coverage, scope=scope)
        self.rows_added = 0

    def add(self, block: Block) -> None:
        if block.status != "ok":
            block = replace(block, attempt=self._pin.attempt)
        with self._mutex:
            self._blocks.append(block)
            self.coverage.add(block)
            self.rows_added += len(block.repetitions)

    def settle(self, configuration: Configuration, repetitions: int) -> None:
        self._settled[configuration] = self.coverage.settled[configuration] = repetitions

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
            self._require_lease()
            coverage = Coverage(settled=self._settled)
            for block in self._blocks:
                coverage.add(block)
            sitting = self._sitting()
            identity = self._pin.identity.name
            table = executions_table(self._shard, identity, sitting.node, self._blocks)
            if sitting.shared_node is not None:
                sharing = "shared" if sitting.shared_node else "exclusive"
                table = table.append_column(NODE_SHARING, pa.repeat(sharing, len(table)))
            write_part(self._folder, table, Footer(self._pin, coverage, [sitting]))
            self._blocks, self._settled = [], {}

    def finish(self) -> None:
        self.flush()
        self._require_lease()
        self._compact(Coverage(settled=self._settled) if self._settled else None, _TURN_S)

    def read_other_rounds(self) -> None:
        if not self._is_alone:
            self.coverage.update(holdings(self._folder).coverage)

    def _compact(self, settled: Coverage | None, patience_s: float) -> None:
        """Only under the shard's own lease, so that no two delete each other's parts."""
        if self._is_alone:
            compact(self._folder, settled)
        elif (lease := Lease(self._folder)).acquire_within(patience_s):
            try:
                compact(self._folder, settled)
            finally:
                lease.release()

    def _require_lease(self) -> None:
        if not self._lease.is_held():
            raise Interrupted(
                f"Another collector took over {self._shard} while this one was stalled, "
                "and measures the rest."
            )
