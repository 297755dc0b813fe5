"""A collector's stay on one shard: its record, its writer, its progress and how it ends."""

import logging
import platform as host
import random
import signal
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

import hwsweep
from hwsweep.errors import Interrupted
from hwsweep.measure.conditions import LoadMeter
from hwsweep.measure.disturbance import Retaker
from hwsweep.measure.topology import is_shared_node, node_name
from hwsweep.project.study import Study
from hwsweep.store.coverage import WHOLE_SHARD, round_mask
from hwsweep.store.lease import Lease
from hwsweep.store.provenance import ActiveIdentity, CollectorRecord, Identity
from hwsweep.store.shard import StoredShard
from hwsweep.store.writer import ShardWriter
from hwsweep.study.grid import Grid, Shard
from hwsweep.sweeps.mismatch import mismatch

log = logging.getLogger(__name__)
SHARED_NODE = (
    "The node was not the job's alone, so other jobs may have taken cache and memory bandwidth. "
    "Fix: `slurm: {exclusive: true}`, where the site allows it."
)


class Measuring(Protocol):
    seconds_in_region: float

    def stop(self) -> None: ...
    def note_pause(self) -> None: ...
    def warnings(self) -> list[str]: ...


class ShardCollector:
    def __init__(
        self,
        study: Study,
        shard: Shard,
        pin: ActiveIdentity,
        folder: Path,
        held: StoredShard,
        lease: Lease,
        round_: int | None,
    ) -> None:
        """With a round, it measures only that, while other collectors measure the others."""
        self._began, self._started = time.monotonic(), datetime.now(UTC)
        self.study, self.shard, self.pin, self.folder = study, shard, pin, folder
        self.round = round_
        scope = WHOLE_SHARD if round_ is None else round_mask(round_, study.config.rounds)
        self.writer = ShardWriter(folder, shard, pin, held, lease, self._sitting, scope)

    def retaker(self, cpus: Sequence[int] = (), beside: Sequence["ShardCollector"] = ()) -> Retaker:
        """It watches for other load on the `cpus`."""
        writers = [stay.writer for stay in (self, *beside)]
        meter = LoadMeter(cpus) if cpus else None
        return Retaker(str(self.shard), writers, self.study.config.cleaning, meter)

    def shuffler(self, subject: object) -> random.Random:
        """Rounds on different nodes must not all take the same order."""
        own = "" if self.round is None else f" {self.round}"
        return random.Random(f"{self.study.config.seed} {subject}{own}")

    def require_identity(self, found: Identity) -> None:
        if found != self.pin.identity:
            raise mismatch(self.shard.region, self.pin.identity, found)

    def _sitting(self) -> CollectorRecord:
        shared = [SHARED_NODE] * bool(self._opening.shared_node)
        return self._opening.model_copy(
            update={
                "seconds": (time.monotonic() - self._began) / self._sharers,
                "seconds_in_region": float(self._sweep.seconds_in_region) / self._sharers,
                "warnings": (*self._opening.warnings, *shared, *self._sweep.warnings()),
            }
        )

    def show_progress(self, grid: Grid) -> None:
        added, missing = self.writer.rows_added, self.writer.coverage.missing_rows(grid)
        log.info("%s: %s executions measured, %s to go", self.shard, f"{added:,}", f"{missing:,}")

    def _open(self, sweep: Measuring, sharers: int, conditions: dict[str, Any]) -> None:
        self._sweep, self._sharers = sweep, sharers
        self._opening = CollectorRecord(
            id=uuid.uuid4().hex,
            node=node_name(),
            started=self._started.isoformat(timespec="milliseconds"),
            seconds=0,
            seconds_in_region=0,
            seed=self.study.config.seed,
            shared_node=is_shared_node(),
            leased="shard" if self.round is None else self.round,
            versions={"hwsweep": hwsweep.__version__, "linux": host.release(), **self.pin.versions},
            **{"warmup": self.study.config.warmup} | conditions,
        )

    def run(
        self,
        sweep: Measuring,
        measure: Callable[[], None],
        beside: Sequence["ShardCollector"] = (),
        **conditions: Any,
    ) -> str:
        """`conditions` are the sitting's fields that depend on the kind of platform.

        The stays `beside` it are filled too. All share the seconds, which are summed as a cost.
        """
        stays = [self, *beside]
        for stay in stays:
            stay._open(sweep, len(stays), conditions)
        with _heeding_signals(sweep):
            try:
                measure()
            except Interrupted as reason:
                raise Interrupted(
                    f"{self.shard}: {reason} What was measured is stored; run again to go on."
                ) from None
            finally:
                # One that cannot be written does not keep the others from it.
                with ExitStack() as flushes:
                    for stay in stays:
                        flushes.callback(stay.writer.flush)
            for stay in stays:
                stay.writer.finish()
        return f"{self.writer.rows_added:,} executions in {time.monotonic() - self._began:.1f} s"


@contextmanager
def _heeding_signals(sweep: Measuring) -> Iterator[None]:
    """The handlers raise nothing, so a signal never cuts a write short."""
    stops = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        stops.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: sweep.stop()) for number in stops}
    before[signal.SIGCONT] = signal.signal(signal.SIGCONT, lambda *_: sweep.note_pause())
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
