"""A GPU platform's plan. It goes by the store and the config, and never touches a device."""

from collections.abc import Iterator
from dataclasses import replace

from hwsweep.measure.gpu.events import wanted_events
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, ShardState, survey, unmeasured_shards
from hwsweep.store.pins import read_pin
from hwsweep.store.provenance import ActiveIdentity, ProbeSettings
from hwsweep.study.grid import CUPTI, Group
from hwsweep.sweeps.kernels.costs import estimate_kernels
from hwsweep.sweeps.kernels.samples import KernelPilot
from hwsweep.sweeps.pilot_record import PilotRecord
from hwsweep.sweeps.platform_plan import KernelPlan, PlatformPlan


class GpuPlan(PlatformPlan):
    def grid_lines(self) -> Iterator[tuple[str, str]]:
        marked = "; partial sweeps, which give no labels" if self.search != "exhaustive" else ""
        yield "search", self.search + marked
        yield "grid", "P sizes × OP configurations × N repetitions = E"
        for name, kernel in self.kernels.items():
            count, space = kernel.configurations, kernel.space
            factors = f"{len(kernel.sizes)} × {count:,}{f' (of {space:,})' * (count < space)}"
            yield "", f"{name}: {factors} × {self.N} = {kernel.executions:,}"
        if counted := sum(kernel.counter_executions for kernel in self.kernels.values()):
            yield "", f"and beside E, {counted:,} under the profiler"


def plan_gpu(study: Study, name: str, probe_here: bool) -> PlatformPlan:
    """Kernels differ in space and sizes, so the factors are those of the largest."""
    platform, states = study.config.gpu(name), survey(study, name)
    pin = next((state.pin for state in states if state.pin), None)
    counting = _counter_group(study, name, pin)
    by_kernel = {s.region.name: _assumed_shards(study, name, s, counting) for s in states}
    shards = [shard for some in by_kernel.values() for shard in some]
    kernels = {
        region: KernelPlan(
            configurations=max(shard.grid.settings for shard in some),
            space=max(len(study.kernel(name, region).space(e.shard.size)) for e in some),
            sizes=[shard.shard.size for shard in some],
            executions=sum(shard.grid.executions for shard in some),
            counter_executions=sum(shard.grid.untimed_executions for shard in some),
        )
        for region, some in by_kernel.items()
    }
    largest = max(kernels, key=lambda region: kernels[region].executions)
    pilot = PilotRecord(study, name, KernelPilot).content
    device = pin.identity.hardware if pin else pilot.hardware
    plan = GpuPlan(
        kind=platform.kind,
        hardware=str(device or f"not probed yet; back end {platform.backend}"),
        counter_source=CUPTI if counting else "none",
        P=len(by_kernel[largest]),
        OP=by_kernel[largest][0].grid.settings,
        N=study.config.repetitions.max,
        executions_per_region=kernels[largest].executions,
        regions=list(by_kernel),
        kernels=kernels,
        search=platform.search,
        warnings=[str(damage) for shard in shards for damage in shard.held.damaged],
    )
    plan.note_progress(study, shards, platform.frozen)
    if any(s.has_rows and s.outdated and _moves(study, name, s, by_edit=False) for s in states):
        plan.warnings.append(
            "The back end or flags differ from those of the stored rows, so `hwsweep run` would "
            "stop here until --remeasure."
        )
    if plan.jobs:
        plan.warnings += _other_versions(study, name)
    plan.note_cost(estimate_kernels(study, name, states, [] if platform.frozen else shards))
    return plan


def _other_versions(study: Study, name: str) -> list[str]:
    return [
        f"{other} has {region} from another version of its source, which would not compare."
        for other, platform in study.config.platforms.items()
        for region, kernel in study.regions[name].items()
        if other != name and region in study.regions[other]
        if platform.form == study.config.platforms[name].form
        if (pin := read_pin(study.layout.store, other, region))
        if pin.identity.region_source != kernel.source_digest
        # Otherwise it is measured again too.
        if platform.frozen or not kernel.is_own
    ]


def _counter_group(study: Study, name: str, pin: ActiveIdentity | None) -> Group | None:
    platform = study.config.gpu(name)
    if pin and (platform.frozen or pin.request == ProbeSettings.of(platform)):
        return next(iter(pin.groups), None)
    events = () if platform.counters == "none" else wanted_events(platform)
    return Group.of(CUPTI, events) if events else None


def _moves(study: Study, name: str, state: RegionState, by_edit: bool = True) -> bool:
    """Whether the config or the user's source leads to another identity."""
    assert state.pin
    before, now = state.pin.request, ProbeSettings.of(study.config.gpu(name))
    edited = by_edit and state.region.source_digest != state.pin.identity.region_source
    return edited or (before.compiler, before.flags) != (now.compiler, now.flags)


def _assumed_shards(
    study: Study, name: str, state: RegionState, counting: Group | None
) -> list[ShardState]:
    study.kernel(name, state.region.name).check()
    if state.pin and not state.outdated:
        return state.shards
    target, groups = study.target(name, state.region.name), [counting] if counting else []
    if not state.pin or _moves(study, name, state):
        return unmeasured_shards(target, None, groups)
    return [replace(each, grid=replace(each.grid, untimed=counting)) for each in state.shards]
