"""Probe a platform's node, and pin the identity under which each region is measured."""

import logging
from dataclasses import replace
from functools import partial

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.files import check_writable, write_json
from hwsweep.measure.conditions import governor, node_warnings
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.probe import Node, Probe, probe_counters
from hwsweep.measure.probe_clock import SCREENING_S
from hwsweep.measure.programs.finding import find_regions
from hwsweep.measure.topology import in_slurm_job, node_name
from hwsweep.project.overrides import overrides, refusal_message
from hwsweep.project.stored_groups import earlier_groups
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, survey
from hwsweep.regions.catalog import Region
from hwsweep.regions.programs import ProgramRegion, SweptProgram
from hwsweep.store.inventories import write_inventory
from hwsweep.store.provenance import PREBUILT, ActiveIdentity, Identity, ProbeSettings
from hwsweep.store.uncounted import explain_left_out
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import make_program_grid
from hwsweep.sweeps.adoption import adopt_dependencies
from hwsweep.sweeps.builds import record_build, record_observations
from hwsweep.sweeps.kernels.probe import pin_device
from hwsweep.sweeps.node import fitting_node
from hwsweep.sweeps.pinning import Change, changes, require_consent, write_pins

log = logging.getLogger(__name__)


def probe_again(
    study: Study, name: str, node: Node, states: list[RegionState], most_s: float = SCREENING_S
) -> Probe:
    """Keeps to the stored groups while they work."""
    earlier = earlier_groups(study, name, states, node.hardware)
    return probe_counters(node, study.config.cpu(name), earlier, most_s)


def identity_on(node: Node, platform: CpuPlatform, region: Region) -> Identity:
    identity = node.identity(region)
    if not isinstance(region, ProgramRegion):
        return identity
    # The platform's compiler did not build it, but a module may bring another OpenMP runtime.
    built = {"compiler": " ".join((PREBUILT, *platform.modules)), "flags": ()}
    return identity.model_copy(update=built)


def with_regions_found(study: Study, name: str, node: Node, source: SweptProgram) -> SweptProgram:
    grid = make_program_grid(study.config, name, source.program, node.hardware.cores, ())
    try:
        return find_regions(node, source, grid)
    except StorageError:
        raise
    except HwsweepError as error:
        raise HwsweepError(f"Platform {name}, program {source.name}: {error}") from None


def record_programs(study: Study, name: str, sources: list[SweptProgram]) -> None:
    for source in sources:
        if source.inventory:
            write_inventory(study.layout.store, name, source.name, source.inventory)
        for omission in source.omissions():
            log.warning("%s: %s", name, omission)
    study.set_programs(name, sources)


def pin_for(probe: Probe, platform: CpuPlatform, region: Region) -> ActiveIdentity:
    return ActiveIdentity(
        identity=identity_on(probe.node, platform, region),
        request=ProbeSettings.of(platform),
        event_groups=probe.groups,
        source_reason=probe.reason,
        versions=probe.versions,
        left_out=probe.left_out,
        warnings=probe.warnings,
    )


def probe_platform(
    study: Study, name: str, remeasure: bool = False, most_s: float = SCREENING_S
) -> None:
    platform = study.config.platforms[name]
    adopt_dependencies(study, name)
    states = survey(study, name)
    if not any(state.needs_node for state in states) and name not in study.programs_to_find():
        if not study.layout.probe(name).exists():
            write_json(study.layout.probe(name), {})
        return
    check_writable(study.layout.store)
    with modules_loaded(platform.modules):
        if study.config.is_gpu(name):
            pin_device(study, name, states, remeasure)
        else:
            _probe_and_pin(study, name, states, remeasure, most_s)


def _probe_and_pin(
    study: Study, name: str, states: list[RegionState], remeasure: bool, most_s: float
) -> None:
    platform = study.config.cpu(name)
    node = fitting_node(study, name)
    probe = probe_again(study, name, node, states, most_s)
    if platform.counters == "auto" and probe.node.source != "papi" and in_slurm_job():
        raise HwsweepError(
            f"Platform {name}: node {node_name()} has no hardware counters, and under SLURM "
            f"`counters: auto` does not spend node-hours on less. {probe.reason} To go on without "
            "them, set `counters: simulated` or `counters: none`."
        )
    _record_builds(study, name, probe.node, states)
    waiting = {state.region.name.partition("/")[0] for state in states if state.needs_node}
    sources = [
        with_regions_found(study, name, probe.node, each)
        if each.name in waiting or not each.is_known
        else each
        for each in study.programs[name]
    ]
    # On a copy: without consent, the store must go on describing the rows that it has.
    found = replace(study, regions=dict(study.regions), programs={})
    found.set_programs(name, sources)
    states = survey(found, name) if sources or study.watched_regions(name) else states
    proposed = changes(found, name, states, partial(pin_for, probe, platform), probe.unfit)
    _refuse_overrides(found, proposed)
    require_consent(found, name, proposed, remeasure)
    _build_early(probe.node, [change.state.region for change in proposed if change.missing])
    record_programs(study, name, sources)
    write_pins(study, name, proposed)
    warnings = [*explain_left_out(probe.left_out), *probe.warnings, *node_warnings(node.topology)]
    write_json(
        study.layout.probe(name),
        {
            "hardware": node.hardware.model_dump(),
            "governor": governor(node.topology),
            "compiler": node.builder.compiler.version,
            "counter_source": probe.node.source,
            "reason": probe.reason,
            "groups": probe.groups,
            "left_out": probe.left_out,
            "warnings": warnings,
        },
    )
    log.info("%s: %s", name, node.hardware)
    log.info("%s: counter source %s. %s", name, probe.node.source, probe.reason)
    for warning in warnings:
        log.warning("%s: %s", name, warning)


def _record_builds(study: Study, name: str, node: Node, states: list[RegionState]) -> None:
    """Of the regions that may be measured. A user's typo shows here, before any shard is queued."""
    watched = {region.name for region in study.watched_regions(name)}
    for state in (each for each in states if each.region.name in watched):
        here = node.identity(state.region)
        if state.needs_node or (state.pin and not state.pin.identity.shares_dataset_with(here)):
            found = node.builder.build(state.region).dependencies
            region = record_build(study, name, state.region, here.flags, found)
            study.regions[name][region.name] = region
            if region.is_own:
                record_observations(study, name, node, region, node.identity(region))


def _refuse_overrides(study: Study, proposed: list[Change]) -> None:
    for change in proposed:
        for state in change.shards:
            if state.missing and (refusal := overrides(study, state.shard, change.pin).refusal):
                raise HwsweepError(refusal_message(state.shard, refusal))


def _build_early(node: Node, regions: list[Region]) -> None:
    """Bad flags and a compiler without OpenMP show before any shard is queued."""
    for region in [region for region in regions if not region.is_own][:1]:
        node.builder.harness(region)
