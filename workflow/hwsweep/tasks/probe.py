"""Probe a platform's node, and pin the identity under which each region is measured."""

import logging
from dataclasses import dataclass, replace

from hwsweep.errors import HwsweepError
from hwsweep.files import check_writable, write_json
from hwsweep.measure.conditions import governor, node_warnings
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.probe import Node, Probe, misfits, probe_counters, this_node
from hwsweep.measure.topology import in_slurm_job, node_name, withheld_cpus
from hwsweep.regions.catalog import Region
from hwsweep.store.pins import write_pin
from hwsweep.store.provenance import Pin, Request
from hwsweep.study.config import Platform
from hwsweep.tasks.estimate import cost_text
from hwsweep.tasks.study import Study
from hwsweep.tasks.survey import RegionState, ShardState, shard_states, survey

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """A region's move from its pin to the one that this node would give it."""

    state: RegionState
    pin: Pin
    shards: list[ShardState]

    @property
    def missing(self) -> int:
        return sum(shard.missing for shard in self.shards)

    @property
    def differences(self) -> list[str]:
        """Those that need the user's consent. Editing one's own region needs none."""
        if not self.state.pin or not self.state.has_rows or not self.missing:
            return []
        before, after = self.state.pin.identity, self.pin.identity
        edited = self.state.region.is_own and before.region_source != after.region_source
        return [] if edited and before.shares_dataset_with(after) else before.differences(after)


def fitting_node(study: Study, name: str) -> Node:
    """This node, if it can measure the platform."""
    platform = study.config.platforms[name]
    try:
        node = this_node(platform, study.layout.work / "build")
        for misfit in misfits(platform, node.hardware):
            raise HwsweepError(misfit)
        if isinstance(platform.threads, str) and (count := withheld_cpus()):
            raise HwsweepError(
                f"The job's CPU mask lacks {count} of the CPUs that SLURM gave it on "
                f"{node_name()}, so `threads: {platform.threads}` would stop short. Check the "
                "binding in `slurm.options`, or list the thread counts."
            )
    except HwsweepError as error:
        raise HwsweepError(f"Platform {name}: {error}") from None
    return node


def probe_again(node: Node, platform: Platform, states: list[RegionState]) -> Probe:
    """Keeps to the pinned groups while they work, since other groups would mean other cells."""
    pins = [each.pin for each in states if each.pin and each.pin.identity.counter_source == "papi"]
    if not pins:
        return probe_counters(node, platform)
    earlier = pins[0].event_groups
    probe = probe_counters(node, platform, earlier)
    if pins[0].request == Request.of(platform) and set(earlier) <= set(probe.groups):
        return replace(probe, groups=earlier)
    return probe


def pin_for(probe: Probe, platform: Platform, region: Region) -> Pin:
    return Pin(
        identity=probe.node.identity(region),
        request=Request.of(platform),
        event_groups=probe.groups,
        source_reason=probe.reason,
        versions=probe.versions,
    )


def changes(study: Study, name: str, states: list[RegionState], probe: Probe) -> list[Change]:
    """Complete regions keep their pins, unless they could not share a dataset with the rest."""
    found = []
    for state in states:
        pin = pin_for(probe, study.config.platforms[name], state.region)
        apart = state.pin and not state.pin.identity.shares_dataset_with(pin.identity)
        if state.needs_node or apart:
            found.append(Change(state, pin, shard_states(study, name, state.region.name, pin)))
    return found


def objection(study: Study, name: str, proposed: list[Change]) -> str | None:
    costly = [change for change in proposed if change.differences]
    if not costly:
        return None
    differences = dict.fromkeys(line for change in costly for line in change.differences)
    shards = [shard for change in costly for shard in change.shards]
    regions = [change.state for change in costly]
    return (
        f"Platform {name}: new measurements would not be comparable with those stored for "
        f"{len(costly)} region(s), such as {regions[0].region.name}:\n  "
        + "\n  ".join(list(differences)[:6])
        + f"\nRestore that, or run with --remeasure to measure "
        f"{sum(shard.missing for shard in shards):,} executions "
        f"({cost_text(study, name, regions, shards)}). The old rows stay in the store. "
        "To use what is stored as it is, set `frozen: true` on the platform."
    )


def probe_platform(study: Study, name: str, remeasure: bool = False) -> None:
    platform = study.config.platforms[name]
    states = survey(study, name)
    if not any(state.needs_node for state in states):
        if not study.layout.probe(name).exists():
            write_json(study.layout.probe(name), {})
        return
    check_writable(study.layout.store)
    with modules_loaded(platform.modules):
        _probe_and_pin(study, name, states, remeasure)


def _probe_and_pin(study: Study, name: str, states: list[RegionState], remeasure: bool) -> None:
    platform = study.config.platforms[name]
    node = fitting_node(study, name)
    probe = probe_again(node, platform, states)
    if platform.counters == "auto" and probe.node.source != "papi" and in_slurm_job():
        raise HwsweepError(
            f"Platform {name}: node {node_name()} has no hardware counters, and under SLURM "
            f"`counters: auto` does not spend node-hours on less. {probe.reason} To go on without "
            "them, set `counters: simulated` or `counters: none`."
        )
    proposed = changes(study, name, states, probe)
    if not remeasure and (reason := objection(study, name, proposed)):
        raise HwsweepError(reason)
    _build_early(probe.node, [change.state.region for change in proposed if change.missing])
    for change in proposed:
        write_pin(study.layout.store, name, change.state.region.name, change.pin)
    warnings = node_warnings(node.topology)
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


def _build_early(node: Node, regions: list[Region]) -> None:
    """Bad flags, a compiler without OpenMP and a user's typo show before any shard is queued."""
    built_in = [region for region in regions if not region.is_own]
    for region in built_in[:1] + [region for region in regions if region.is_own]:
        node.builder.harness(region)
