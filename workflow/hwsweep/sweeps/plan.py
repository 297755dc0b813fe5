"""What a study will measure and what that costs, worked out on any machine."""

import shutil
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hwsweep.errors import HwsweepError
from hwsweep.measure import callgrind
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.probe import Probe, misfits, this_node, this_topology
from hwsweep.measure.topology import in_slurm_job
from hwsweep.project.overrides import overrides, refusal_message
from hwsweep.project.study import Study, not_yet_known
from hwsweep.project.survey import RegionState, ShardState, region_grid, shard_states, survey
from hwsweep.regions.programs import ProgramRegion
from hwsweep.store.provenance import ActiveIdentity, ProbeSettings
from hwsweep.store.shard import StoredShard
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import Grid, Group, make_grid, make_program_grid, thread_counts
from hwsweep.study.hardware import Hardware
from hwsweep.study.platform import Platform
from hwsweep.study.sizes import fitting_ladder, ladder_faults
from hwsweep.study.suite import in_suite
from hwsweep.sweeps.adapting import adaptation
from hwsweep.sweeps.cap import short_cap
from hwsweep.sweeps.costs.regions import estimate, gather_evidence
from hwsweep.sweeps.costs.samples import pilot_content
from hwsweep.sweeps.kernels.plan import plan_gpu
from hwsweep.sweeps.pinning import changes, objection
from hwsweep.sweeps.platform_plan import PlatformPlan, progress
from hwsweep.sweeps.probe import pin_for, probe_again

_UNKNOWN = Hardware(model="declared", cores=1, cpus=1, sockets=1, l1=0, l2=0, l3=0, l3_total=0)
# As on the reference study's CPU.
_USUAL_GROUPS, _USUAL_EVENTS_PER_GROUP = 12, 4


def plan_platform(study: Study, name: str, probe_here: bool = True) -> PlatformPlan:
    """Without `probe_here`, it assumes that this machine is not the platform's."""
    plan = (
        plan_gpu(study, name) if study.config.is_gpu(name) else _plan_cpu(study, name, probe_here)
    )
    if warning := short_cap(study, {name: plan}):
        plan.warnings.append(warning)
    return plan


def _plan_cpu(study: Study, name: str, probe_here: bool) -> PlatformPlan:
    platform, states = study.config.cpu(name), survey(study, name)
    pin = next((state.pin for state in states if state.pin), None)
    warnings = [f"{damage}" for s in states for each in s.shards for damage in each.held.damaged]
    probe = None
    if unknown := study.unknown_programs(name):
        finder = (
            "It is frozen, so they are left out."
            if platform.frozen
            else (
                "`hwsweep run` finds them first, by one run of each size. The counts and the cost "
                "here leave out what it finds."
            )
        )
        warnings.append(f"{not_yet_known(name, unknown)} {finder}")
    warnings += [omission for each in study.programs[name] for omission in each.omissions()]
    warnings += _refusals(study, states)
    if probe_here and (any(each.needs_node for each in states) or name in study.programs_to_find()):
        warnings += local_obstacles(platform)
        probe = _probe_if_it_is_this_node(study, name, states, pin)

    if probe:
        hardware, source = probe.node.hardware, probe.node.source
        groups = _groups(source, probe.groups)
        proposed = changes(study, name, states, partial(pin_for, probe, platform), probe.unfit)
        if reason := objection(study, name, proposed):
            warnings.append(f"`hwsweep run` would stop here. {reason}")
        changed = {change.state.region.name: change.shards for change in proposed}
        shards = [each for s in states for each in changed.get(s.region.name, s.shards)]
    else:
        pin = pin or _pilots_pin(study, name)
        hardware = _assumed_hardware(platform, pin, warnings)
        source, groups = _assumed_groups(platform, pin, warnings)
        shards = []
        for state in states:
            grid = region_grid(study, name, state.region.name, hardware.cores, groups)
            shards += _assumed_shards(study, name, state, grid)

    grid = make_grid(study.config, name, hardware.cores, groups)
    suite = {r: list(study.sizes(name, r)) for r in study.regions[name] if in_suite(r)}
    sizes = len(platform.cache_sizes) or max(map(len, suite.values()), default=0)
    to_measure = [] if platform.frozen else [shard for shard in shards if shard.missing]
    plan = PlatformPlan(
        hardware=str(hardware),
        counter_source=source,
        S=len(grid.groups),
        T=len(thread_counts(platform, hardware.cores)),
        P=sizes,
        OP=len(platform.openmp),
        N=grid.repetitions,
        adaptive=grid.adaptive or bool(grid.budget_s),
        executions_per_region=grid.executions * sizes,
        default_executions_per_region=grid.repetitions * sizes,
        simulated_executions_per_region=grid.untimed_executions * sizes,
        regions=list(study.regions[name]),
        **progress(shards, platform.frozen),
        warnings=warnings,
        programs=_programs(study, name, hardware.cores, groups),
        computations=suite,
    )
    try:
        plan.size_faults = ladder_faults(platform.cache_sizes, hardware)
        plan.fitting_sizes = fitting_ladder(hardware) if plan.size_faults else []
    except HwsweepError as error:
        warnings += [] if str(error) in warnings else [str(error)]
    evidence = gather_evidence(study, name, states)
    plan.note(estimate(study.config, hardware, evidence, to_measure))
    plan.rough |= bool(unknown) and not platform.frozen
    if plan.jobs and not plan.stored and grid.budget_s:
        plan.adaptation = adaptation(study, name, hardware, groups, evidence)
        plan.fitting_sizes = plan.adaptation.sizes if plan.adaptation else []
    return plan


def _refusals(study: Study, states: list[RegionState]) -> list[str]:
    """One for each region."""
    found = {
        state.region.name: refusal_message(each.shard, refusal)
        for state in states
        if state.pin and not state.outdated
        for each in state.shards
        if (refusal := overrides(study, each.shard, state.pin).refusal)
    }
    return list(found.values())


def _programs(study: Study, name: str, cores: int, groups: list[Group]) -> dict[str, Any]:
    described = {}
    for source in study.programs[name]:
        grid = make_program_grid(study.config, name, source.program, cores, groups)
        # One simulation serves every affinity.
        simulations = len({each.threads for each in grid.configurations}) * grid.untimed_repetitions
        runs = grid.executions + grid.repetitions + (simulations if grid.untimed else 0)
        described[source.name] = {
            "known": source.name not in study.unknown_programs(name),
            "regions": [region.name for region in source.regions()],
            "sizes": list(source.program.sizes),
            "runs": runs * len(source.program.sizes),
        }
    return described


def is_elsewhere(platform: Platform) -> bool:
    """Whether this is a login node, and the platform is a part of its cluster."""
    return platform.slurm.names_nodes and bool(shutil.which("sbatch")) and not in_slurm_job()


def local_obstacles(platform: Platform) -> list[str]:
    """Why this machine could not measure the platform, which may be meant for another."""
    obstacles: list[str] = []
    if not isinstance(platform, CpuPlatform) or is_elsewhere(platform):
        return obstacles
    try:
        obstacles += misfits(platform, this_topology(platform).hardware)
        with modules_loaded(platform.modules):
            node = this_node(platform, Path())
            if platform.counters != "auto":
                node.counting_with(platform.counters, platform)
    except HwsweepError as error:
        obstacles.append(str(error))
    return obstacles


def _probe_if_it_is_this_node(
    study: Study, name: str, states: list[RegionState], pin: ActiveIdentity | None
) -> Probe | None:
    platform = study.config.cpu(name)
    described = platform.slurm.names_nodes or platform.hardware.counter_groups
    if is_elsewhere(platform) or (described and not pin):
        return None
    with (
        suppress(HwsweepError),
        modules_loaded(platform.modules),
        TemporaryDirectory(prefix="hwsweep-") as builds,
    ):
        node = this_node(platform, Path(builds))
        same = not pin or pin.identity.hardware == node.hardware
        if same and not misfits(platform, node.hardware):
            return probe_again(study, name, node, states)
    return None


def _pilots_pin(study: Study, name: str) -> ActiveIdentity | None:
    """A pilot has seen the platform's node, which this machine may be nothing like."""
    seen = pilot_content(study, name).get("pin")
    return ActiveIdentity.model_validate(seen) if seen else None


def _groups(source: str, event_groups: tuple[tuple[str, ...], ...]) -> list[Group]:
    return [Group.of(source, events) for events in event_groups]


def _assumed_hardware(
    platform: CpuPlatform, pin: ActiveIdentity | None, warnings: list[str]
) -> Hardware:
    declared = platform.declared_hardware
    if pin:
        return pin.identity.cpu.model_copy(update=declared)
    base = _UNKNOWN
    if not {"cores", "l1", "l2", "l3"} <= set(declared):
        with suppress(HwsweepError):
            base = this_topology(platform).hardware
        warnings.append(
            "The platform is not probed yet, so this machine's cores and caches stand in for "
            "those that `hardware:` does not declare."
        )
    hardware = base.model_copy(update=declared)
    implied = {"cpus": hardware.cores} if "cores" in declared else {}
    if "l3" in declared and "l3_total" not in declared:
        implied["l3_total"] = hardware.l3 * hardware.sockets
    return hardware.model_copy(update=implied)


def _assumed_groups(
    platform: CpuPlatform, pin: ActiveIdentity | None, warnings: list[str]
) -> tuple[str, list[Group]]:
    keys = {"counters", "events", "groups"}
    if pin and (
        platform.frozen
        or pin.request.model_dump(include=keys)
        == ProbeSettings.of(platform).model_dump(include=keys)
    ):
        return pin.identity.counter_source, pin.groups
    if platform.counters == "none":
        return "none", []
    if platform.counters == "simulated":
        return "simulated", _groups("simulated", (callgrind.EVENTS,))
    if platform.groups:
        return "papi", _groups("papi", platform.groups)
    count = platform.hardware.counter_groups
    if not count:
        named = len(platform.events or ())
        count = -(-named // _USUAL_EVENTS_PER_GROUP) or _USUAL_GROUPS
        warnings.append(
            "The number of counter groups is unknown until the platform is probed, and is taken "
            f"as {count}. Declare it as `hardware.counter_groups`."
        )
    return platform.counters, [Group(str(number), "papi", ()) for number in range(count)]


def _assumed_shards(study: Study, name: str, state: RegionState, grid: Grid) -> list[ShardState]:
    """Under the identity that the config and the user's source would lead to."""
    if not state.pin:
        return [
            ShardState(each, grid, StoredShard()) for each in study.shards(name, state.region.name)
        ]
    if not state.outdated:
        return state.shards
    platform = study.config.cpu(name)
    update: dict[str, object] = {}
    if not isinstance(state.region, ProgramRegion):
        update["flags"] = platform.flags
    if state.region.is_editable:
        update["region_source"] = state.region.source_digest
    if platform.counters != "auto":
        update["counter_source"] = platform.counters
    pin = state.pin.model_copy(update={"identity": state.pin.identity.model_copy(update=update)})
    held = shard_states(study, name, state.region.name, pin)
    return [
        replace(each, grid=overrides(study, each.shard, pin).planned(grid, each.held.coverage))
        for each in held
    ]
