"""What the Snakefile does as it loads: compare store and plan, and set the manifests to match."""

import atexit
import logging
import re
import shutil
from contextlib import suppress

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.files import check_writable, read_json, write_json, writing_to
from hwsweep.freshness import record_digests
from hwsweep.jobs.folders import clear, forget_damaged_folders, job_folders
from hwsweep.jobs.own_files import verifying
from hwsweep.project.imports import entries
from hwsweep.project.manifest import write_manifest
from hwsweep.project.running import heed_stop_requests, take_leases
from hwsweep.project.several import announcement, require_choices, several_measurements
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, pending_shards, survey
from hwsweep.publish.figure_files import forget_damaged_figures
from hwsweep.store.lease import Lease
from hwsweep.store.part import DamagedPart, open_part, verified_bytes
from hwsweep.store.pins import read_pin, write_pin
from hwsweep.store.shard import compact, part_paths, set_aside, shard_folders
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout
from hwsweep.sweeps.adoption import adopt_dependencies

log = logging.getLogger(__name__)


def require_writable(layout: Layout) -> None:
    for folder in (layout.results, layout.work, layout.root / ".snakemake"):
        check_writable(folder)


def set_damage_aside(study: Study) -> None:
    """Checks each part's content against its name, once for each time that the file changes."""
    record = study.layout.work / "verified.json"
    known, verified = {}, {}
    with suppress(OSError, ValueError):
        known = read_json(record)
    for name, platform in study.config.platforms.items():
        for _, folder in shard_folders(study.layout.store, name):
            for path in part_paths(folder):
                key = str(path.relative_to(study.layout.store))
                try:
                    status = path.stat()
                    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
                    if known.get(key) != stamp:
                        verified_bytes(path)
                        open_part(path)
                    verified[key] = stamp
                except FileNotFoundError:
                    continue  # A collector that outlived the last run has compacted it.
                except DamagedPart as damage:
                    if platform.frozen:
                        raise HwsweepError(
                            f"{path} is damaged ({damage.reason}), and its platform is frozen. "
                            "Restore the file from a copy, or remove it to go on without its rows."
                        ) from None
                    set_aside(damage)
    write_json(record, verified)


def prepare_run(study: Study, dry_run: bool) -> list[Shard]:
    """Returns the shards that need a job. The run's lease is held until this process ends."""
    layout = study.layout
    lease = Lease(layout.work)
    if not dry_run:
        require_writable(layout)
        (lease,) = take_leases(layout.work)
        heed_stop_requests(layout, lease)
    elif not lease.try_acquire():
        # Another run is using the manifests, so only look.
        return [
            shard
            for name in study.config.platforms
            for shard in pending_shards(study, name, survey(study, name))
        ]
    atexit.register(lease.release)
    if not layout.partial:
        # The lease shows that any lock of Snakemake's own is a dead run's.
        shutil.rmtree(layout.root / ".snakemake/locks", ignore_errors=True)
    record_digests(study, dry_run)
    if not dry_run:
        # A dead run's jobs may still be in the queue, and will read this.
        write_json(layout.run_config, study.config.model_dump(mode="json"))
        set_damage_aside(study)
        for name in study.config.platforms:
            adopt_dependencies(study, name)
        for folder in job_folders(layout.imported("")):
            if re.fullmatch("[0-9a-f]{16}", folder.name) and folder.name not in entries(study):
                clear(folder)
    with verifying(layout) as verifier:
        forget_damaged_folders(layout, verifier)
        if not dry_run:
            forget_damaged_figures(layout, verifier)
    return [shard for name in study.config.platforms for shard in _sync(study, name, dry_run)]


def _sync(study: Study, name: str, dry_run: bool) -> list[Shard]:
    states = survey(study, name)
    if not dry_run and _compact_leftovers(states):
        states = survey(study, name)
    require_choices(study, states)
    if not dry_run:
        _record_choices(study, name, states)
    if several := several_measurements(states):
        log.warning("%s", announcement(name, several))
    pending = pending_shards(study, name, states)
    known = {each.shard: each for state in states for each in state.shards}
    queued = set(pending)
    with writing_to(study.layout.results):
        for shard in study.shards(name):
            if shard in queued:
                study.layout.manifest(shard).unlink(missing_ok=True)
            else:
                write_manifest(study.layout, shard, known.get(shard))
    return pending


def _record_choices(study: Study, name: str, states: list[RegionState]) -> None:
    """So that `_pin.json` names the identity in use, also where another was copied over it."""
    store = study.layout.store
    for state in (each for each in states if not (each.frozen or each.needs_node)):
        if state.pin and state.pin != read_pin(store, name, state.region.name):
            # A complete store may be someone else's.
            with suppress(StorageError):
                write_pin(store, name, state.region.name, state.pin)


def _compact_leftovers(states: list[RegionState]) -> bool:
    """A kill just before compaction, or merging two stores, leaves a complete shard in pieces."""
    pieces = [
        shard
        for state in states
        if not state.frozen
        for shard in state.shards
        if len(shard.held.parts) > 1 and not shard.missing
    ]
    for shard in pieces:
        folder = shard.held.parts[0].path.parent
        lease = Lease(folder)
        if lease.try_acquire():
            try:
                compact(folder)
            finally:
                lease.release()
    return bool(pieces)
