"""One collect job: measure what the store lacks of one shard.

It takes the shard's lease, and hands a collector to the target's `measure`. That checks the node's
identity and, within `recording`, gives blocks of rows to the collector's writer, which stores them.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hwsweep.errors import HwsweepError, Interrupted, StorageError
from hwsweep.measure.modules import modules_loaded
from hwsweep.project.manifest import read_manifest, write_manifest
from hwsweep.project.study import Study
from hwsweep.project.survey import pinned_folder, shard_state
from hwsweep.store.lease import Lease, leased_rounds
from hwsweep.store.pins import read_pin
from hwsweep.study.grid import Shard
from hwsweep.sweeps.collector import ShardCollector

log = logging.getLogger(__name__)
_NOTHING = "nothing to measure"


def collect(study: Study, shard: Shard, round_: int | None = None) -> None:
    """A shard that cannot be measured says why in its manifest, and the other shards go on.

    A single round leaves the manifest to the dispatcher, which knows when all rounds have ended.
    """
    pin = read_pin(study.layout.store, shard.platform, shard.region)
    if not pin:
        from hwsweep.sweeps.probe import probe_platform

        probe_platform(study, shard.platform)
        pin = read_pin(study.layout.store, shard.platform, shard.region)
    error, outcome = None, _NOTHING
    if pin and not study.config.platforms[shard.platform].frozen:
        try:
            outcome = _measure(study, shard, round_)
        except (Interrupted, StorageError):
            raise
        except HwsweepError as failure:
            if round_ is not None:
                raise
            error, outcome = str(failure), f"failed. {failure}"
    if round_ is not None:
        log.info("%s round %d: %s", shard, round_, outcome)
        return
    write_manifest(study.layout, shard, shard_state(study, shard, pin) if pin else None, error)
    shards = study.shards(shard.platform)
    done = sum(study.layout.manifest(each).exists() for each in shards)
    log.info("[%d/%d] %s: %s", done, len(shards), shard, outcome)


def _measure(study: Study, shard: Shard, round_: int | None) -> str:
    with ExitStack() as leases:
        if not (collectors := _collectors(study, shard, round_, leases)):
            return _NOTHING
        own, *others = collectors
        with modules_loaded(study.config.platforms[shard.platform].modules):
            own.target.measure(collectors)
    outcome = f"{own.writer.rows_added:,} executions in {time.monotonic() - own.began:.1f} s"
    return f"{outcome}, with {len(others)} other region(s)" if others else outcome


def _collectors(
    study: Study, shard: Shard, round_: int | None, leases: ExitStack
) -> list[ShardCollector]:
    """On the shard and those measured with it that lack rows, or none if the shard lacks none."""
    together = study.target(shard.platform, shard.region).measured_together(shard.size)
    pins = {each: pin for each in together if (pin := read_pin(study.layout.store, *each[:2]))}
    if len(pins) > 1 and shard in pins and not shard_state(study, shard, pins[shard]).missing:
        return []
    collectors = {}
    # Every collector takes the leases in this order, so no two wait for each other.
    for each, pin in pins.items():
        lease = leases.enter_context(_leased(pinned_folder(study, each, pin), each, round_))
        if (state := shard_state(study, each, pin)).missing:
            collectors[each] = ShardCollector(study, each, pin, state.held, lease, round_)
    if shard not in collectors:
        return []
    if (first := next(iter(collectors))) != shard:
        # Its job ran before this one, and each of the others would pay for the same failure.
        with suppress(FileNotFoundError):
            if error := read_manifest(study.layout, first).error:
                raise HwsweepError(error)
    return [collectors.pop(shard), *collectors.values()]


@contextmanager
def _leased(folder: Path, shard: Shard, round_: int | None) -> Iterator[Lease]:
    """Collectors of different rounds work side by side, and one of the whole shard alone."""
    with ExitStack() as whole, ExitStack() as held:
        lease = whole.enter_context(_acquired(Lease(folder), shard))
        if round_ is None:
            for other in leased_rounds(folder):
                with _acquired(Lease(folder, round_=other), shard):
                    pass
        else:
            lease = held.enter_context(_acquired(Lease(folder, round_=round_), shard))
            whole.close()
        yield lease


@contextmanager
def _acquired(lease: Lease, shard: Shard) -> Iterator[Lease]:
    if not lease.acquire_within(2):
        log.info("%s: waiting for the collector on %s", shard, lease.holder.get("node", "a node"))
        lease.acquire_within(float("inf"))
    try:
        yield lease
    finally:
        lease.release()
