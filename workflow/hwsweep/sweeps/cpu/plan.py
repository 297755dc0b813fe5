"""A CPU platform's plan: by this node if it is the platform's, and else by what is known of it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.errors import HwsweepError
from hwsweep.measure import callgrind
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.probe import Probe, misfits, this_node, this_topology
from hwsweep.project.overrides import refusal_message
from hwsweep.project.study import Study
from hwsweep.project.survey import (
    RegionState,
    ShardState,
    shard_states,
    survey,
    unmeasured_shards,
)
from hwsweep.store.provenance import ActiveIdentity, ProbeSettings
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import Group, thread_counts
from hwsweep.study.hardware import Hardware
from hwsweep.study.sizes import fitting_ladder, ladder_faults
from hwsweep.sweeps.cpu.adapting import adaptation
from hwsweep.sweeps.cpu.costs import estimate_cpu, evidence_of
from hwsweep.sweeps.cpu.probe import pin_for, probe_again
from hwsweep.sweeps.openmp.costs import RegionPilot
from hwsweep.sweeps.openmp.target import make_grid
from hwsweep.sweeps.pilot_record import PilotRecord
from hwsweep.sweeps.pinning import changes, objection
from hwsweep.sweeps.platform_plan import PlatformPlan
from hwsweep.sweeps.programs.plan import (
    misfit_warnings,
    plan_programs,
    program_warnings,
    unprobed_rows,
)

_UNKNOWN = Hardware(model="declared", cores=1, cpus=1, sockets=1, l1=0, l2=0, l3=0, l3_total=0)
# As on the reference study's CPU.
_USUAL_GROUPS, _USUAL_EVENTS_PER_GROUP = 12, 4


class CpuPlan(PlatformPlan):
    def grid_lines(self) -> Iterator[tuple[str, str]]:
        yield "regions", f"{len(self.regions)}: {', '.join(self.regions) or 'none known yet'}"
        for name, program in self.programs.items():
            regions = f"{len(program.regions)} region(s)" if program.known else "unknown regions"
            runs = f"{program.runs:,} whole runs over {len(program.sizes)} size(s)"
            of = f" of {program.space:,}" * (program.space > program.configurations)
            chosen = f"{program.configurations:,}{of} configuration(s)"
            yield "program", f"{name}: {chosen}, {runs}, for {regions}"
        if self.computations:
            region, sizes = next(iter(self.computations.items()))
            count = sum(map(len, self.computations.values()))
            yield "suite", f"{count} sizes of their own in all; {region} has {', '.join(sizes)}"
        if not self.P:
            return
        yield "grid", "S groups × T thread counts × P sizes × OP settings × N repetitions = E"
        factors = " × ".join(map(str, (self.S, self.T, self.P, self.OP, self.N)))
        apart = ", programs apart" * bool(self.programs)
        bound = ", at most (adaptive)" if self.adaptive else ""
        yield "", f"{factors} = {self.executions_per_region:,} per region{bound}{apart}"
        beside = f"and beside E, {self.default_executions_per_region:,} of the untuned default"
        if self.simulated_executions_per_region:
            beside += f" and {self.simulated_executions_per_region:,} simulated"
        yield "", beside


def plan_cpu(study: Study, name: str, probe_here: bool) -> PlatformPlan:
    platform, states = study.config.cpu(name), survey(study, name)
    pin = next((state.pin for state in states if state.pin), None)
    warnings = [f"{damage}" for s in states for each in s.shards for damage in each.held.damaged]
    warnings += [*program_warnings(study, name), *_refusals(states)]
    probe, has_unknown = None, name in study.programs_to_find()
    if probe_here and (any(each.needs_node for each in states) or has_unknown):
        warnings += local_obstacles(platform)
        probe = _probe_if_it_is_this_node(study, name, states, pin)

    if probe:
        hardware, source = probe.node.hardware, probe.node.source
        groups = _groups(source, probe.groups)
        proposed = changes(study, name, states, partial(pin_for, probe), probe.unfit)
        if reason := objection(study, name, proposed):
            warnings.append(f"`hwsweep run` would stop here. {reason}")
        changed = {change.state.region.name: change.shards for change in proposed}
        shards = [each for s in states for each in changed.get(s.region.name, s.shards)]
    else:
        # A pilot has seen the platform's node, which this machine may be nothing like.
        if not pin and (pin := PilotRecord(study, name, RegionPilot).content.pin):
            warnings += _without_counters(platform, pin)
        hardware = _assumed_hardware(platform, pin, warnings)
        source, groups = _assumed_groups(platform, pin, warnings)
        shards = [e for s in states for e in _assumed_shards(study, name, s, hardware, groups)]

    warnings += misfit_warnings(study, name, hardware)
    grid = make_grid(study.config, name, hardware.cores, groups)
    suite = study.platforms[name].suite_sizes()
    sizes = len(platform.cache_sizes) or max(map(len, suite.values()), default=0)
    plan = CpuPlan(
        kind=platform.kind,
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
        warnings=warnings,
        programs=plan_programs(study, name, hardware, groups),
        computations=suite,
    )
    plan.note_progress(study, shards, platform.frozen)
    unprobed = unprobed_rows(study, name, hardware, groups)
    plan.jobs, plan.missing = plan.jobs + len(unprobed), plan.missing + sum(unprobed)
    try:
        plan.size_faults = ladder_faults(platform.cache_sizes, hardware)
        plan.fitting_sizes = fitting_ladder(hardware) if plan.size_faults else []
    except HwsweepError as error:
        warnings += [] if str(error) in warnings else [str(error)]
    plan.note_cost(estimate_cpu(study, name, states, [] if platform.frozen else shards, hardware))
    plan.rough |= has_unknown
    if plan.jobs and not plan.stored and grid.budget_s:
        plan.adaptation = adaptation(
            study, name, hardware, groups, evidence_of(study, name, states)
        )
        plan.fitting_sizes = plan.adaptation.sizes if plan.adaptation else []
    return plan


def _refusals(states: list[RegionState]) -> list[str]:
    """One for each region."""
    found = {
        state.region.name: refusal_message(each.shard, each.overrides.refusal)
        for state in states
        if not state.outdated
        for each in state.shards
        if each.overrides.refusal
    }
    return list(found.values())


def local_obstacles(platform: CpuPlatform) -> list[str]:
    """Why this machine could not measure the platform, which may be meant for another."""
    obstacles: list[str] = []
    if platform.slurm.is_elsewhere:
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
    if platform.slurm.is_elsewhere or (described and not pin):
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


def _groups(source: str, event_groups: tuple[tuple[str, ...], ...]) -> list[Group]:
    return [Group.of(source, events) for events in event_groups]


def _without_counters(platform: CpuPlatform, piloted: ActiveIdentity) -> list[str]:
    """A pilot goes on without hardware counters, where the probe under SLURM does not."""
    is_auto = platform.counters == piloted.request.counters == "auto"
    if not (is_auto and platform.slurm.names_nodes) or piloted.identity.counter_source == "papi":
        return []
    return [
        "`hwsweep run --profile slurm` would stop, since the pilot's node has no hardware "
        f"counters. {piloted.source_reason} To go on without them, set `counters: simulated` or "
        "`counters: none`."
    ]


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


def _assumed_shards(
    study: Study, name: str, state: RegionState, hardware: Hardware, groups: list[Group]
) -> list[ShardState]:
    """Under the identity that the config and the user's source would lead to."""
    platform, target = study.config.cpu(name), study.target(name, state.region.name)
    if not state.pin:
        return unmeasured_shards(target, hardware, groups)
    if not state.outdated:
        return state.shards
    update: dict[str, object] = {} if target.is_prebuilt else {"flags": platform.flags}
    if state.region.is_editable:
        update["region_source"] = state.region.source_digest
    if platform.counters != "auto":
        update["counter_source"] = platform.counters
    pin = state.pin.model_copy(update={"identity": state.pin.identity.model_copy(update=update)})
    assumed = []
    for each in shard_states(study, name, state.region.name, pin):
        grid = target.grid(each.shard.size, hardware, groups, each.held.coverage)
        assumed.append(replace(each, grid=each.overrides.planned(grid, each.held.coverage)))
    return assumed
