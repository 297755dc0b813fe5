"""Probe a CPU platform's node, and pin the identity under which each region is measured."""

import logging
from dataclasses import replace
from functools import partial

from hwsweep.errors import HwsweepError
from hwsweep.files import write_json
from hwsweep.measure.conditions import governor, node_warnings
from hwsweep.measure.probe import Node, Probe, probe_counters
from hwsweep.measure.probe_clock import SCREENING_S
from hwsweep.measure.topology import node_name
from hwsweep.project.overrides import refusal_message
from hwsweep.project.stored_groups import earlier_groups
from hwsweep.project.study import Study
from hwsweep.project.survey import RegionState, survey
from hwsweep.project.targets import Target
from hwsweep.regions.catalog import Region
from hwsweep.store.provenance import ActiveIdentity, ProbeSettings
from hwsweep.store.uncounted import explain_left_out
from hwsweep.study.slurm import in_slurm_job
from hwsweep.sweeps.adoption import adopt_each
from hwsweep.sweeps.builds import record_build
from hwsweep.sweeps.node import fitting_node, identity_on
from hwsweep.sweeps.openmp.observing import adopt_region, record_observations
from hwsweep.sweeps.openmp.pilot import sample_regions
from hwsweep.sweeps.pinning import Change, changes, require_consent, write_pins
from hwsweep.sweeps.programs.probe import adopt_inputs, find_programs, programs_of, record_programs
from hwsweep.sweeps.sweeper import ProbeOptions

log = logging.getLogger(__name__)


def probe_again(
    study: Study, name: str, node: Node, states: list[RegionState], most_s: float = SCREENING_S
) -> Probe:
    """Keeps to the stored groups while they work."""
    earlier = earlier_groups(study, name, states, node.hardware)
    return probe_counters(node, study.config.cpu(name), earlier, most_s)


def pin_for(probe: Probe, target: Target) -> ActiveIdentity:
    return ActiveIdentity(
        identity=identity_on(probe.node, target),
        request=ProbeSettings.of(target.config.platforms[target.platform]),
        event_groups=probe.groups,
        source_reason=probe.reason,
        versions=probe.versions,
        left_out=probe.left_out,
        warnings=probe.warnings,
    )


def pin_node(study: Study, name: str, states: list[RegionState], options: ProbeOptions) -> None:
    platform = study.config.cpu(name)
    node = fitting_node(study, name)
    probe = probe_again(study, name, node, states, options.most_s)
    if platform.counters == "auto" and probe.node.source != "papi" and in_slurm_job():
        raise HwsweepError(
            f"Platform {name}: node {node_name()} has no hardware counters, and under SLURM "
            f"`counters: auto` does not spend node-hours on less. {probe.reason} To go on without "
            "them, set `counters: simulated` or `counters: none`."
        )
    _record_builds(study, name, probe.node, states)
    waiting = programs_of(state for state in states if state.needs_node)
    sources = find_programs(study, name, probe.node, lambda e: e.name in waiting or not e.is_known)
    # On a copy: without consent, the store must go on describing the rows that it has.
    found = replace(study, platforms=study.platforms | {name: replace(study.platforms[name])})
    found.platforms[name].set_programs(sources)
    states = survey(found, name) if sources or study.platforms[name].watched_regions() else states
    proposed = changes(found, name, states, partial(pin_for, probe), probe.unfit)
    _refuse_overrides(proposed)
    require_consent(found, name, proposed, options.remeasure)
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
    watched = {region.name for region in study.platforms[name].watched_regions()}
    for state in (each for each in states if each.region.name in watched):
        here = node.identity(state.region)
        if state.needs_node or (state.pin and not state.pin.identity.shares_dataset_with(here)):
            found = node.builder.build(state.region).dependencies
            region = record_build(study, name, state.region, here.flags, found)
            study.regions[name][region.name] = region
            if region.is_own:
                record_observations(study, name, node, region, node.identity(region))


def _refuse_overrides(proposed: list[Change]) -> None:
    for state in (each for change in proposed for each in change.shards):
        if state.missing and state.overrides.refusal:
            raise HwsweepError(refusal_message(state.shard, state.overrides.refusal))


def _build_early(node: Node, regions: list[Region]) -> None:
    """Bad flags and a compiler without OpenMP show before any shard is queued."""
    for region in [region for region in regions if not region.is_own][:1]:
        node.builder.harness(region)


def pilot_node(study: Study, name: str) -> None:
    probe = probe_again(study, name, fitting_node(study, name), survey(study, name))
    # The runs that find a program's regions also time it. One with pins is left to the probe,
    # which asks before it sets stored rows aside.
    pinned = programs_of(state for state in survey(study, name) if state.pin)
    sources = find_programs(study, name, probe.node, lambda e: not (e.is_known or e.name in pinned))
    record_programs(study, name, sources)
    pin = pin_for(probe, study.platforms[name].targets()[0])
    sample_regions(study, name, study.platforms[name].built_regions(), probe.node, pin)


def adopt(study: Study, name: str) -> None:
    adopt_each(study, name, adopt_region)
    adopt_inputs(study, name)
