"""One job's work on one shard: its record, its writer, its progress and how it ends."""

import logging
import platform as host
import random
import signal
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Protocol

import hwsweep
from hwsweep.errors import HwsweepError, Interrupted
from hwsweep.files import side_by_side
from hwsweep.measure.conditions import LoadMeter
from hwsweep.measure.disturbance import Retaker
from hwsweep.measure.topology import is_shared_node, node_name
from hwsweep.project.study import Study
from hwsweep.project.survey import pinned_folder
from hwsweep.regions.dependencies import edited_meanwhile
from hwsweep.store.coverage import WHOLE_SHARD, round_mask
from hwsweep.store.lease import Lease
from hwsweep.store.provenance import ActiveIdentity, CollectorRecord, Identity
from hwsweep.store.shard import StoredShard
from hwsweep.store.writer import ShardWriter
from hwsweep.study.grid import Grid, Shard
from hwsweep.study.slurm import allocated_nodes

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


@dataclass(frozen=True)
class Conditions:
    """The fields of a `CollectorRecord` that depend on the kind of platform."""

    governor: str = ""
    wait_policy: str = ""
    warnings: tuple[str, ...] = ()
    peak_ghz: float | None = None
    device_facts: dict[str, str] = field(default_factory=dict)


class ShardCollector:
    def __init__(
        self,
        study: Study,
        shard: Shard,
        pin: ActiveIdentity,
        held: StoredShard,
        lease: Lease,
        round_: int | None,
    ) -> None:
        """With a round, it measures only that, while other collectors measure the others."""
        self.began, self._started = time.monotonic(), datetime.now(UTC)
        self.study, self.shard, self.round = study, shard, round_
        self.target = study.target(shard.platform, shard.region)
        self.pin = self.target.identity_at(shard.size, pin)
        scope = WHOLE_SHARD if round_ is None else round_mask(round_, study.config.rounds)
        folder = pinned_folder(study, shard, pin)
        self.writer = ShardWriter(folder, shard, self.pin, held, lease, self._record, scope)

    def grid(self) -> Grid:
        """As it is with the rows so far."""
        size, coverage = self.shard.size, self.writer.coverage
        grid = self.target.pinned_grid(size, self.pin, coverage)
        return self.target.overrides(size, self.pin).planned(grid, coverage)

    def retaker(self, cpus: Sequence[int] = (), beside: Sequence["ShardCollector"] = ()) -> Retaker:
        """It watches for other load on the `cpus`."""
        writers = [each.writer for each in (self, *beside)]
        meter = LoadMeter(cpus) if cpus else None
        return Retaker(str(self.shard), writers, self.study.config.cleaning, meter)

    def shuffler(self, subject: object) -> random.Random:
        """Rounds on different nodes must not all take the same order."""
        own = "" if self.round is None else f" {self.round}"
        return random.Random(f"{self.study.config.seed} {subject}{own}")

    def require_identity(self, found: Identity) -> None:
        """`found` is the region's on this node."""
        here = self.pin.model_copy(update={"identity": found})
        probed, found = self.pin.identity, self.target.identity_at(self.shard.size, here).identity
        if probed.region_source != found.region_source:
            raise edited_meanwhile(f"{self.shard.region}, or a file that it depends on,")
        if found != probed:
            raise HwsweepError(
                f"Node {node_name()} does not match what was probed for this platform: "
                f"{'; '.join(probed.differences(found))}. Keep the platform to like nodes, then "
                "run again."
            )

    def show_progress(self, grid: Grid) -> None:
        added, missing = self.writer.rows_added, self.writer.coverage.missing_rows(grid)
        log.info("%s: %s executions measured, %s to go", self.shard, f"{added:,}", f"{missing:,}")

    def open(self, sweep: Measuring, sharers: int, conditions: Conditions) -> None:
        """Its `sharers` divide the seconds among them, since those are summed as a cost."""
        self._sweep, self._sharers, config = sweep, sharers, self.study.config
        self._opening = CollectorRecord(
            id=uuid.uuid4().hex,
            node=node_name(),
            nodes=min(self.target.nodes, allocated_nodes()),
            started=self._started.isoformat(timespec="milliseconds"),
            seconds=0,
            seconds_in_region=0,
            seed=config.seed,
            warmup=config.warmup if self.target.follows_rounds else 0,
            shared_node=is_shared_node(),
            leased="shard" if self.round is None else self.round,
            versions={"hwsweep": hwsweep.__version__, "linux": host.release(), **self.pin.versions},
            **asdict(conditions),
        )

    def _record(self) -> CollectorRecord:
        shared = [SHARED_NODE] * bool(self._opening.shared_node)
        return self._opening.model_copy(
            update={
                "seconds": (time.monotonic() - self.began) / self._sharers,
                "seconds_in_region": float(self._sweep.seconds_in_region) / self._sharers,
                "warnings": (*self._opening.warnings, *shared, *self._sweep.warnings()),
            }
        )


@contextmanager
def recording(
    collectors: Sequence[ShardCollector], sweep: Measuring, conditions: Conditions
) -> Iterator[None]:
    """However the block ends, the rows that the sweep gave to their writers are stored."""
    for each in collectors:
        each.open(sweep, len(collectors), conditions)
    writers = [each.writer for each in collectors]
    with _heeding_signals(sweep):
        try:
            yield
        except Interrupted as reason:
            raise Interrupted(
                f"{collectors[0].shard}: {reason} What was measured is stored; run again to go on."
            ) from None
        finally:
            # They share a load meter, which is read once for all.
            writers[0].before_flush()
            side_by_side(ShardWriter.flush, writers)
        side_by_side(ShardWriter.finish, writers)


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
