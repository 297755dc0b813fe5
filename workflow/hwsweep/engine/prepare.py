"""What the Snakefile does as it loads: compare store and plan, and set Snakemake's files to match.

Those are the digests, manifests, stamps and probes, by which it decides which jobs to run.
"""

import atexit
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from hwsweep.cluster.slurm import known_live_jobs
from hwsweep.errors import HwsweepError, StorageError
from hwsweep.files import check_writable, read_json, write_json, writing_to
from hwsweep.freshness import digests
from hwsweep.jobs.folders import clear, damaged_folders, job_folders, stamp
from hwsweep.jobs.own_files import Verifier, make_way, write_checksums
from hwsweep.project.imports import entries
from hwsweep.project.manifest import manifest_of
from hwsweep.project.running import heed_stop_requests, take_leases
from hwsweep.project.several import announcement, require_choices, several_measurements
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, pending_shards, survey
from hwsweep.publish.figure_files import damaged_figures, unrecorded_checksums
from hwsweep.store.lease import Lease
from hwsweep.store.part import DamagedPart, open_part, verified_bytes
from hwsweep.store.pins import read_pin, write_pin
from hwsweep.store.shard import compact, part_paths, set_aside, shard_folders
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout
from hwsweep.sweeps.adoption import adopt_dependencies

log = logging.getLogger(__name__)


class Changes(Protocol):
    """To the files by which Snakemake decides. A dry run makes the same ones, but only pretends."""

    dry: bool

    def write_json(self, path: Path, value: object) -> None: ...

    def remove(self, path: Path) -> None: ...

    def make_way(self, path: Path, checksum: str | None) -> None:
        """Frees a name under which a user may have edited."""


class RealChanges:
    dry = False
    write_json = staticmethod(write_json)
    make_way = staticmethod(make_way)

    def remove(self, path: Path) -> None:
        if path.exists():
            with writing_to(path.parent):
                path.unlink(missing_ok=True)


def refuse_beside_cluster(layout: Layout) -> None:
    if jobs := known_live_jobs(layout):
        raise HwsweepError(
            f"This study has {len(jobs)} job(s) in SLURM's queue. Go on with `--profile slurm`, "
            "see what is there with `--partial`, or cancel them with `hwsweep stop`."
        )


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
                    seen = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
                    if known.get(key) != seen:
                        verified_bytes(path)
                        open_part(path)
                    verified[key] = seen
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


def prepare_run(study: Study, changes: Changes) -> list[Shard]:
    """Returns the shards that need a job. A real run holds its lease until this process ends."""
    if not changes.dry:
        _take_charge(study)
    for path, digest in digests(study).items():
        changes.write_json(path, digest)
    forget_damaged_results(study.layout, changes)
    return [
        shard for name in study.config.platforms for shard in sync_manifests(study, name, changes)
    ]


def _take_charge(study: Study) -> None:
    layout = study.layout
    require_writable(layout)
    (lease,) = take_leases(layout.work)
    heed_stop_requests(layout, lease)
    atexit.register(lease.release)
    # A dead run's jobs may still be in the queue, and will read this.
    write_json(layout.run_config, study.config.model_dump(mode="json"))
    set_damage_aside(study)
    for name in study.config.platforms:
        adopt_dependencies(study, name)
    for folder in job_folders(layout.imported("")):
        if re.fullmatch("[0-9a-f]{16}", folder.name) and folder.name not in entries(study):
            clear(folder)


def forget_damaged_results(layout: Layout, changes: Changes) -> None:
    if not changes.dry:
        for folder, checksums in unrecorded_checksums(layout).items():
            write_checksums(folder, checksums)
    verifier = Verifier(layout)
    for folder in damaged_folders(layout, verifier):
        changes.remove(stamp(folder))
    for path, checksum in damaged_figures(layout, verifier).items():
        changes.make_way(path, checksum)
    if not changes.dry:
        verifier.save()


def note_intact_results(layout: Layout) -> None:
    """After a run. A dry run notes nothing, so each would read all the new files again."""
    verifier = Verifier(layout)
    damaged_folders(layout, verifier)
    damaged_figures(layout, verifier)
    verifier.save()


def sync_manifests(study: Study, name: str, changes: Changes) -> list[Shard]:
    """Returns the platform's shards that need a job. Those jobs are left without a manifest."""
    layout, states = study.layout, survey(study, name)
    if not changes.dry and _compact_leftovers(states):
        states = survey(study, name)
    require_choices(study, states)
    if not changes.dry:
        _record_choices(study, name, states)
    if several := several_measurements(states):
        log.warning("%s", announcement(name, several))
    pending = pending_shards(study, name, states)
    known = {each.shard: each for state in states for each in state.shards}
    queued = set(pending)
    for job, shards in study.measure_jobs(study.shards(name)).items():
        held = [known[shard] for shard in shards if shard in known]
        if queued.intersection(shards):
            changes.remove(layout.manifest(job))
        else:
            changes.write_json(layout.manifest(job), manifest_of(layout, held).model_dump())
        for state in held:
            if not (state.missing or state.shard in queued):
                changes.remove(layout.again(state.shard))
    return pending


def forget_probes(study: Study, names: list[str], changes: Changes) -> None:
    """A node may have changed since the last run, unless that run's jobs are still at work."""
    if not (names := [name for name in names if study.layout.probe(name).exists()]):
        return
    at_work = {job.platform for job in known_live_jobs(study.layout) if job.rule == "measure"}
    for name in names:
        settled = name in at_work and not study.unknown_programs(name)
        if not settled or any(not s.pin or s.outdated for s in survey(study, name)):
            changes.remove(study.layout.probe(name))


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
