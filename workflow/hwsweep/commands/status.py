"""How far a study has come. It only reads, so it is safe beside a running sweep."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from hwsweep.analyses.registry import ANALYSES
from hwsweep.cluster.ledger import node_hours_used
from hwsweep.cluster.output import logged_error
from hwsweep.cluster.pending import harmless_because, is_blocking
from hwsweep.cluster.queue import QueuedJob, SlurmError
from hwsweep.cluster.slurm import SlurmQueue, live_jobs
from hwsweep.dataset.description import SeveralMeasurements, read_dataset
from hwsweep.errors import HwsweepError
from hwsweep.project.imports import ImportState, import_states
from hwsweep.project.manifest import read_manifest
from hwsweep.project.running import is_being_run
from hwsweep.project.several import several_measurements
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState, pinned_folder, survey
from hwsweep.store.lease import is_in_use
from hwsweep.store.part import DamagedPart
from hwsweep.study.grid import Shard
from hwsweep.sweeps.sweeper import sweeper


@dataclass
class RegionStatus:
    """The sizes in each state, and the executions that are stored."""

    done: list[str] = field(default_factory=list)
    running: list[str] = field(default_factory=list)
    queued: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    stored: int = 0


@dataclass(frozen=True)
class Problem:
    # Both empty where the probe failed.
    region: str
    size: str
    # None where the whole shard failed.
    configuration: str | None
    cause: str
    log: str
    # Of the same program, which failed alike.
    other_regions: list[str] = field(default_factory=list)


@dataclass
class PlatformStatus:
    regions: dict[str, RegionStatus] = field(default_factory=dict)
    failures: list[Problem] = field(default_factory=list)
    # None until the platform is probed. Rough for the regions without times.
    node_hours_left: float | None = None
    regions_without_times: list[str] = field(default_factory=list)
    # With as many nodes as are measuring now.
    hours_left: float | None = None
    # Their regions are not yet known, so `regions` may lack some.
    unknown_programs: list[str] = field(default_factory=list)
    # Shards that are done, and give no label until they are measured again.
    disturbed: list[str] = field(default_factory=list)
    # Of the shards that have several.
    measurements: list[SeveralMeasurements] = field(default_factory=list)


@dataclass(frozen=True)
class FailedJob:
    job: str
    cause: str
    log: str


@dataclass
class StudyStatus:
    platforms: dict[str, PlatformStatus]
    imports: list[ImportState]
    # Of pilots and analyses.
    failures: list[FailedJob]
    # Whether a run is in charge. Without one, jobs in the queue finish but none follow them.
    running: bool
    jobs: list[QueuedJob]
    node_hours_used: float
    max_node_hours: float | None
    warnings: list[str]


def study_status(study: Study) -> StudyStatus:
    jobs: list[QueuedJob] = []
    warnings: list[str] = []
    layouts = [study.layout, replace(study.layout, partial=True)]
    try:
        jobs = [job for layout in layouts for job in live_jobs(layout)]
        warnings += _blocked_jobs(study, jobs)
    except SlurmError as error:
        warnings.append(f"The queue is left out. {error}")
    return StudyStatus(
        platforms={name: _platform_status(study, name, jobs) for name in study.config.platforms},
        imports=import_states(study),
        failures=_failed_jobs(study),
        running=any(map(is_being_run, layouts)),
        jobs=jobs,
        node_hours_used=node_hours_used(study.layout),
        max_node_hours=study.config.slurm.max_node_hours,
        warnings=warnings,
    )


def _blocked_jobs(study: Study, jobs: list[QueuedJob]) -> Iterator[str]:
    queue, minutes = SlurmQueue(study.layout), study.config.slurm.give_up_after
    for job in {(e.rule, e.platform, e.reason): e for e in jobs if is_blocking(e)}.values():
        why = harmless_because(job, queue, study.config.partition_for(job.platform, job.takes_node))
        then = f"That is waited out, since {why}."
        if not why:
            then = f"If that stands for {minutes} min, the run cancels the job and says why."
        yield f"Job {job.id} ({job.label}) waits with the reason {job.reason}. {then}"


def _platform_status(study: Study, name: str, jobs: list[QueuedJob]) -> PlatformStatus:
    collectors = [job for job in jobs if job.rule == "measure" and job.platform == name]
    states, status = survey(study, name), PlatformStatus(failures=_failed_probe(study, name))
    status.unknown_programs = study.unknown_programs(name)
    status.measurements = several_measurements(states)
    status.regions = {state.region.name: RegionStatus() for state in states}
    by_region, here = {state.region.name: state for state in states}, set()
    # Rows under an outdated pin may not be what the config now asks for.
    known = {each.shard: each for state in states if not state.outdated for each in state.shards}
    for job, shards in study.measure_jobs(study.shards(name)).items():
        names, error = set(map(str, shards)), _error(study, job)
        queued = [each for each in collectors if each.subject in names]
        problems: list[Problem] = []
        for shard in shards:
            held, progress = known.get(shard), status.regions[shard.region]
            if held and not held.missing:
                progress.done.append(shard.size)
            elif queued:
                waits = all(each.is_pending for each in queued)
                (progress.queued if waits else progress.running).append(shard.size)
            elif error:
                progress.failed.append(shard.size)
                problems.append(_problem(study, job, shard, None, error))
            elif _is_being_measured(study, by_region[shard.region], shard):
                progress.running.append(shard.size)
                here.add(job)
            else:
                progress.missing.append(shard.size)
            if held:
                progress.stored += held.stored
                problems += _failed_configurations(study, job, held)
        status.failures += _merged(problems)
    if not study.config.platforms[name].frozen:
        done = [each for each in known.values() if not each.missing]
        status.disturbed = _disturbed(study, name, done)
    at_work = sum(job.nodes for job in collectors if not job.is_pending)
    _estimate_the_rest(study, name, states, status, at_work or len(here))
    return status


def _disturbed(study: Study, name: str, done: list[ShardState]) -> list[str]:
    """Rows are read only where a footer or the dataset gives a reason, so that status is quick."""
    found: list[Shard] = []
    left_out = set()
    # It knows of limits that were lowered after measuring, but may be older than the rows.
    with suppress(OSError, ValueError):
        left_out = {
            Shard(name, e.region, e.size) for e in read_dataset(study.layout, name).disturbed
        }
    for each in done:
        was_loaded = each.held.coverage.retakes.needed_the_last or each.held.used.has_unplaced_load
        if was_loaded or each.shard in left_out:
            # Imported late: it loads pandas.
            from hwsweep.project.disturbed import disturbed_shards

            # The next run sets a damaged part aside.
            with suppress(DamagedPart):
                found += disturbed_shards(study, [each])
    return [f"{shard.region}/{shard.size}" for shard in found]


def _merged(problems: list[Problem]) -> list[Problem]:
    """Of one job. A program's run fails for all its regions at once, and is listed once."""
    alike: dict[object, list[Problem]] = defaultdict(list)
    for each in problems:
        alike[each.configuration, each.cause].append(each)
    return [
        replace(first, other_regions=[each.region for each in others])
        for first, *others in alike.values()
    ]


def _failed_jobs(study: Study) -> list[FailedJob]:
    """Such a job's log is deleted when it is tried again."""
    logs = study.layout.run_log.parent
    return [
        FailedJob(" ".join(path.relative_to(logs).with_suffix("").parts), cause, str(path))
        for stage in ("pilot", "summarise", "dataset", *ANALYSES, "report")
        for path in sorted((logs / stage).rglob("*.log"))
        if (cause := logged_error(path))
    ]


def _failed_probe(study: Study, name: str) -> list[Problem]:
    log = study.layout.log("probe", name)
    cause = None if study.layout.probe(name).exists() else logged_error(log)
    return [Problem("", "", None, cause, str(log))] if cause else []


def _error(study: Study, job: Shard) -> str | None:
    with suppress(FileNotFoundError, ValueError):
        return read_manifest(study.layout, job).error
    return None


def _is_being_measured(study: Study, state: RegionState, shard: Shard) -> bool:
    if not state.pin:
        return False
    return is_in_use(pinned_folder(study, shard, state.pin))


def _problem(
    study: Study, job: Shard, shard: Shard, configuration: str | None, cause: str
) -> Problem:
    log = str(study.layout.log("collect", job))
    return Problem(shard.region, shard.size, configuration, cause, log)


def _failed_configurations(study: Study, job: Shard, held: ShardState) -> list[Problem]:
    return [
        _problem(study, job, held.shard, str(configuration), f"{failure.status}: {failure.error}")
        for configuration, failure in held.failures
    ]


def _estimate_the_rest(
    study: Study, name: str, states: list[RegionState], status: PlatformStatus, nodes: int
) -> None:
    pins = [state.pin for state in states if state.pin and not state.outdated]
    if len(pins) < len(states) or status.unknown_programs:
        return
    with suppress(HwsweepError):
        shards = [shard for state in states for shard in state.shards]
        cost = sweeper(study, name).estimate(study, name, states, shards)
        status.node_hours_left = cost.node_hours
        status.regions_without_times = cost.regions_without_times
        if nodes:
            status.hours_left = cost.node_hours / nodes
