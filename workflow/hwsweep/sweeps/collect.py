"""One collect job: measure what the store lacks of one shard, or of a program at one size.

It takes each shard's lease, and hands the collectors to the target's `measure`. That checks the
node's identity and, within `recording`, gives blocks of rows to their writers, which store them.
"""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hwsweep.errors import HwsweepError, Interrupted, StorageError, suggestion
from hwsweep.measure.modules import modules_loaded
from hwsweep.project.manifest import write_manifest
from hwsweep.project.study import Study
from hwsweep.project.survey import job_pins, pinned_folder, shard_state
from hwsweep.store.lease import Lease, leased_rounds
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.study.grid import Shard
from hwsweep.sweeps.collector import ShardCollector

log = logging.getLogger(__name__)
_NOTHING = "nothing to measure"


def collect(study: Study, shard: Shard, round_: int | None = None) -> None:
    """A job that cannot measure says why in its manifest, and the other jobs go on.

    A single round leaves the manifest to the dispatcher, which knows when all rounds have ended.
    """
    pins = _pins(study, shard)
    job, error, outcome = study.measured_together(shard)[0], None, _NOTHING
    if pins and not study.config.platforms[job.platform].frozen:
        try:
            outcome = _measure(study, job, pins, round_)
        except (Interrupted, StorageError):
            raise
        except HwsweepError as failure:
            if round_ is not None:
                raise
            error, outcome = str(failure), f"failed. {failure}"
    if round_ is not None:
        log.info("%s round %d: %s", job, round_, outcome)
        return
    states = [shard_state(study, each, pin) for each, pin in pins.items()]
    write_manifest(study.layout, job, states, error)
    jobs = study.measure_jobs(study.shards(job.platform))
    done = sum(study.layout.manifest(each).exists() for each in jobs)
    log.info("[%d/%d] %s: %s", done, len(jobs), job, outcome)


def _pins(study: Study, shard: Shard) -> dict[Shard, ActiveIdentity]:
    """Of the job's shards. Without the workflow, no probe may have run yet."""

    def is_known() -> bool:
        regions = study.regions[shard.platform]
        return shard.region in regions and shard in study.shards(shard.platform, shard.region)

    if not (is_known() and all((pins := job_pins(study, shard)).values())):
        from hwsweep.sweeps.probe import probe_platform

        probe_platform(study, shard.platform)
        if not is_known():
            hint = suggestion(str(shard), [str(e) for e in study.shards(shard.platform)][:200])
            raise HwsweepError(f"This study has no '{shard}' to collect. {hint}")
        pins = job_pins(study, shard)
    return {each: pin for each, pin in pins.items() if pin}


def _measure(
    study: Study, job: Shard, pins: Mapping[Shard, ActiveIdentity], round_: int | None
) -> str:
    collectors = []
    with ExitStack() as leases:
        # Every job takes the leases in this order, so no two wait for each other.
        for shard, pin in pins.items():
            lease = leases.enter_context(_leased(pinned_folder(study, shard, pin), shard, round_))
            if (state := shard_state(study, shard, pin)).missing:
                collectors.append(ShardCollector(study, shard, pin, state.held, lease, round_))
        if not collectors:
            return _NOTHING
        with modules_loaded(study.config.platforms[job.platform].modules):
            collectors[0].target.measure(collectors)
    executions = f"{sum(each.writer.rows_added for each in collectors):,} executions"
    regions = f" of {len(collectors)} regions" * (len(collectors) > 1)
    return f"{executions}{regions} in {time.monotonic() - collectors[0].began:.1f} s"


@contextmanager
def _leased(folder: Path, shard: Shard, round_: int | None) -> Iterator[Lease]:
    """Collectors of different rounds work side by side, and one of the whole shard alone."""

    def rivals() -> set[int]:
        return {each for each in leased_rounds(folder) if round_ in (None, each)}

    with ExitStack() as whole, ExitStack() as held:
        while True:
            # Without the folder's lease, which a round's holder needs in order to finish.
            for other in rivals():
                with _acquired(Lease(folder, round_=other), shard):
                    pass
            lease = whole.enter_context(_acquired(Lease(folder), shard))
            if not rivals():
                break
            whole.close()
        if round_ is not None:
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
