"""Setting the store beside the plan, for the Snakefile, `plan` and the collectors alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.project.measurement_choice import with_choice
from hwsweep.project.overrides import NO_OVERRIDES, Overrides
from hwsweep.project.rivals import Candidate, best_pin, rival_pins
from hwsweep.project.study import Study
from hwsweep.project.targets import Target
from hwsweep.regions.catalog import Region
from hwsweep.store.coverage import Coverage, Failure
from hwsweep.store.measurement import Measurement
from hwsweep.store.pins import read_pin
from hwsweep.store.provenance import ActiveIdentity, ProbeSettings
from hwsweep.store.shard import StoredShard, holdings, shard_folder
from hwsweep.study.grid import Grid, Group, Shard, Values
from hwsweep.study.hardware import Device, Hardware


@dataclass(frozen=True)
class ShardState:
    shard: Shard
    grid: Grid
    held: StoredShard
    overrides: Overrides = NO_OVERRIDES

    @cached_property
    def missing(self) -> int:
        return self.held.coverage.missing_rows(self.grid)

    @property
    def stored(self) -> int:
        return self.held.coverage.stored_rows(self.grid)

    @property
    def failures(self) -> list[tuple[Values, Failure]]:
        """One for each planned configuration that is given up."""
        coverage = self.held.coverage
        planned = coverage.failures.keys() & {self.grid.default, *self.grid.configurations}
        return [
            (configuration, min(standing))
            for configuration in sorted(planned)
            if (standing := coverage.standing_failures(configuration, self.grid))
        ]


@dataclass(frozen=True)
class RegionState:
    region: Region
    pin: ActiveIdentity | None
    # Empty while there is no pin.
    shards: list[ShardState]
    # The config or the user's source asks for something that the pin was not made for.
    outdated: bool
    frozen: bool
    # Other identities that have rows and fit the config, and the measurements under those.
    rivals: Sequence[ActiveIdentity] = ()
    others: Mapping[Shard, list[Measurement]] = field(default_factory=dict)

    @property
    def missing(self) -> int:
        return sum(state.missing for state in self.shards)

    @property
    def has_rows(self) -> bool:
        return any(state.held.measurements for state in self.shards)

    @property
    def needs_node(self) -> bool:
        return not self.frozen and (not self.pin or self.outdated or self.missing > 0)


def pinned_folder(study: Study, shard: Shard, pin: ActiveIdentity) -> Path:
    own = study.target(shard.platform, shard.region).identity_at(shard.size, pin)
    return shard_folder(study.layout.store, shard, own.identity.name)


def shard_state(study: Study, shard: Shard, pin: ActiveIdentity) -> ShardState:
    return _shard_state(study, study.target(shard.platform, shard.region), shard.size, pin)


def job_pins(study: Study, job: Shard) -> dict[Shard, ActiveIdentity | None]:
    """Of the shards that are measured together with this one."""
    shards = study.measured_together(job)
    return {each: read_pin(study.layout.store, each.platform, each.region) for each in shards}


def shard_states(study: Study, platform: str, region: str, pin: ActiveIdentity) -> list[ShardState]:
    target = study.target(platform, region)
    return [_shard_state(study, target, size, pin) for size in target.sizes()]


def unmeasured_shards(
    target: Target, hardware: Hardware | Device | None, groups: Sequence[Group]
) -> list[ShardState]:
    """For a plan, while the target has no identity or is to get another."""
    return [
        ShardState(
            target.shard(size), target.grid(size, hardware, groups, Coverage()), StoredShard()
        )
        for size in target.sizes()
    ]


def _shard_state(study: Study, target: Target, size: str, pin: ActiveIdentity) -> ShardState:
    shard, fixed = target.shard(size), target.overrides(size, pin)

    def grid_for(coverage: Coverage) -> Grid:
        return fixed.planned(target.pinned_grid(size, pin, coverage), coverage)

    def missing(measurement: Measurement) -> int:
        return measurement.coverage.missing_rows(grid_for(measurement.coverage))

    held = with_choice(study, shard, holdings(pinned_folder(study, shard, pin)), missing)
    return ShardState(shard, grid_for(held.coverage), held, fixed)


def survey_region(study: Study, name: str, region: Region) -> RegionState:
    pin = read_pin(study.layout.store, name, region.name)
    if not pin:
        return RegionState(region, None, [], False, study.config.platforms[name].frozen)
    state = _region_state(study, name, region, pin)
    rivals = rival_pins(study, name, region.name, pin, [each.held for each in state.shards])
    pins = [each for each in rivals if not _is_outdated(study, name, region, each)]
    if pins:
        states = [_region_state(study, name, region, each) for each in pins]
        states += [] if _is_outdated(study, name, region, pin) else [state]
        candidates = [
            Candidate(each.pin, each.missing > 0, {s.shard: [s.held.used] for s in each.shards})
            for each in states
            if each.pin
        ]
        best = best_pin(study, name, candidates, None if state.frozen else pin)
        state = next(each for each in states if each.pin is best)
        pins = [each.pin for each in candidates if each.pin.identity != best.identity]
    return replace(state, rivals=pins, others=_other_measurements(study, name, state, pins))


def _other_measurements(
    study: Study, name: str, state: RegionState, rivals: list[ActiveIdentity]
) -> dict[Shard, list[Measurement]]:
    is_absent = study.target(name, state.region.name).is_absent
    found = {}
    for shard in (each.shard for each in state.shards if rivals or is_absent):
        assert state.pin
        folders = {pinned_folder(study, shard, each) for each in rivals}
        if is_absent:
            folders = set((study.layout.store / str(shard)).glob("*"))
        folders -= {pinned_folder(study, shard, state.pin)}
        found[shard] = [each for folder in folders for each in holdings(folder).measurements]
    return found


def _is_outdated(study: Study, name: str, region: Region, pin: ActiveIdentity) -> bool:
    platform, identity = study.config.platforms[name], pin.identity
    declared = platform.declared_hardware
    return (
        pin.request != ProbeSettings.of(platform)
        or (region.is_editable and region.source_digest != identity.region_source)
        or any(getattr(identity.hardware, k) != v for k, v in declared.items())
    )


def _region_state(study: Study, name: str, region: Region, pin: ActiveIdentity) -> RegionState:
    platform = study.config.platforms[name]
    if not isinstance(pin.identity.hardware, study.platforms[name].hardware_type):
        raise HwsweepError(
            f"The store has {region.name} on another kind of platform named {name}. Rename it."
        )
    outdated = not platform.frozen and _is_outdated(study, name, region, pin)
    shards = shard_states(study, name, region.name, pin)
    return RegionState(region, pin, shards, outdated, platform.frozen)


def survey(study: Study, platform: str) -> list[RegionState]:
    return [survey_region(study, platform, each) for each in study.regions[platform].values()]


def pending_shards(study: Study, platform: str, states: list[RegionState]) -> list[Shard]:
    """The shards that need a job. Until a probe renews an outdated pin, all of its shards do."""
    pending = []
    for state in states:
        if state.needs_node and (not state.pin or state.outdated):
            pending += study.shards(platform, state.region.name)
        elif state.needs_node:
            pending += [each.shard for each in state.shards if each.missing]
    return pending
