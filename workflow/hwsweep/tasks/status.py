"""How far a study has come. It only reads, so it is safe beside a running sweep."""

from contextlib import suppress
from dataclasses import dataclass, field

from hwsweep.errors import HwsweepError
from hwsweep.store.lease import is_in_use
from hwsweep.store.shard import shard_folder
from hwsweep.study.grid import Shard
from hwsweep.tasks.estimate import estimate, gather_evidence
from hwsweep.tasks.manifest import read_manifest
from hwsweep.tasks.study import Study
from hwsweep.tasks.survey import RegionState, ShardState, survey


@dataclass
class RegionStatus:
    """The sizes in each state, and the executions that are stored."""

    done: list[str] = field(default_factory=list)
    running: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    stored: int = 0


@dataclass(frozen=True)
class Problem:
    region: str
    size: str
    # None where the whole shard failed.
    configuration: str | None
    cause: str
    log: str


@dataclass
class PlatformStatus:
    regions: dict[str, RegionStatus] = field(default_factory=dict)
    failures: list[Problem] = field(default_factory=list)
    # None unless every unfinished region has times to estimate from.
    node_hours_left: float | None = None


def platform_status(study: Study, name: str) -> PlatformStatus:
    states, status = survey(study, name), PlatformStatus()
    for state in states:
        progress = status.regions[state.region.name] = RegionStatus()
        # Rows under an outdated pin may not be what the config now asks for.
        known = {} if state.outdated else {each.shard: each for each in state.shards}
        for shard in study.shards(name, state.region.name):
            held, error = known.get(shard), _error(study, shard)
            if held and not held.missing:
                progress.done.append(shard.size)
            elif _is_being_measured(study, state, shard):
                progress.running.append(shard.size)
            elif error:
                progress.failed.append(shard.size)
                status.failures.append(_problem(study, shard, None, error))
            else:
                progress.missing.append(shard.size)
            if held:
                progress.stored += held.stored
                status.failures += _failed_configurations(study, held)
    status.node_hours_left = _node_hours_left(study, name, states)
    return status


def _error(study: Study, shard: Shard) -> str | None:
    with suppress(FileNotFoundError):
        return read_manifest(study.layout, shard).error
    return None


def _is_being_measured(study: Study, state: RegionState, shard: Shard) -> bool:
    if not state.pin:
        return False
    return is_in_use(shard_folder(study.layout.store, shard, state.pin.identity.name))


def _problem(study: Study, shard: Shard, configuration: str | None, cause: str) -> Problem:
    log = str(study.layout.log("collect", shard))
    return Problem(shard.region, shard.size, configuration, cause, log)


def _failed_configurations(study: Study, held: ShardState) -> list[Problem]:
    return [
        _problem(study, held.shard, str(configuration), f"{failure.status}: {failure.error}")
        for configuration, failure in held.failures
    ]


def _node_hours_left(study: Study, name: str, states: list[RegionState]) -> float | None:
    pins = [state.pin for state in states if state.pin and not state.outdated]
    if len(pins) == len(states):
        with suppress(HwsweepError):
            shards = [shard for state in states for shard in state.shards]
            evidence = gather_evidence(study, name, states)
            cost = estimate(study.config, pins[0].identity.hardware, evidence, shards)
            return None if cost.regions_without_times else cost.node_hours
    return None
