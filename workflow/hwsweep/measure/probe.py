"""What this node is, and what it can measure for a platform."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from hwsweep.errors import HwsweepError, StorageError
from hwsweep.files import digest
from hwsweep.measure import callgrind
from hwsweep.measure.build import HARNESS_PROTOCOL, Builder
from hwsweep.measure.papi.earlier_groups import NO_EARLIER_GROUPS, EarlierGroups, Groups
from hwsweep.measure.papi.events import choose_events
from hwsweep.measure.papi.trial import papi_trial
from hwsweep.measure.probe_clock import SCREENING_S, ProbeClock
from hwsweep.measure.toolchain import find_compiler, find_papi, find_valgrind
from hwsweep.measure.topology import Topology, read_topology
from hwsweep.regions.catalog import Region
from hwsweep.store.counter_names import starts_with_cycles
from hwsweep.store.provenance import Identity
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import thread_counts
from hwsweep.study.hardware import Hardware, format_bytes
from hwsweep.study.sizes import size_bytes


@dataclass(frozen=True)
class Node:
    """This node, set up for one counter source."""

    topology: Topology
    builder: Builder
    source: str = "none"

    @property
    def hardware(self) -> Hardware:
        return self.topology.hardware

    def identity(self, region: Region) -> Identity:
        return Identity(
            hardware=self.hardware,
            region_source=region.source_digest,
            harness_protocol=HARNESS_PROTOCOL,
            compiler=self.builder.compiler_version(region),
            flags=self.builder.compiler.flags,
            counter_source=self.source,
        )

    def counting_with(self, source: str, platform: CpuPlatform) -> "Node":
        builder = replace(
            self.builder,
            papi=find_papi(platform.papi_prefix) if source == "papi" else None,
            valgrind=find_valgrind() if source == "simulated" else None,
        )
        return Node(self.topology, builder, source)


@dataclass(frozen=True)
class Probe:
    node: Node
    reason: str
    groups: Groups = ()
    left_out: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # Stored groups that would have served, and that this node cannot count.
    unfit: Groups = ()


def this_topology(platform: CpuPlatform) -> Topology:
    """Declared cache sizes stand in for those that the kernel does not report."""
    topology = read_topology()
    declared = platform.declared_hardware
    if "l3" in declared:
        declared.setdefault("l3_total", declared["l3"] * topology.hardware.sockets)
    unknown = {key: value for key, value in declared.items() if not getattr(topology.hardware, key)}
    return replace(topology, hardware=topology.hardware.model_copy(update=unknown))


def this_node(platform: CpuPlatform, builds: Path) -> Node:
    topology = this_topology(platform)
    compiler = find_compiler(platform.compiler, platform.flags)
    return Node(topology, Builder(builds / digest(topology.hardware.model_dump()), compiler))


def misfits(platform: CpuPlatform, hardware: Hardware) -> list[str]:
    """Why this hardware cannot measure the platform."""
    found = []
    for key, declared in platform.declared_hardware.items():
        if (actual := getattr(hardware, key)) != declared:
            show = format_bytes if key.startswith("l") else str
            found.append(
                f"The config declares `hardware.{key}` as {show(declared)}, but this node has "
                f"{show(actual)}. Run on the platform's nodes, or correct `hardware:`."
            )
    most = max(thread_counts(platform, hardware.cores))
    if most > hardware.cpus:
        found.append(
            f"`threads` goes up to {most}, but this process may use only {hardware.cpus} CPU(s). "
            "Lower `threads`, or run where there are more CPUs."
        )
    memory = psutil.virtual_memory().total
    for size in platform.cache_sizes:
        try:
            if (count := size_bytes(size, hardware)) > 0.9 * memory:
                found.append(
                    f"Size {size} is {format_bytes(count)}, too much for this node's "
                    f"{format_bytes(memory)} of memory. Remove it from `sizes`."
                )
        except HwsweepError as error:
            found.append(str(error))
    return found


def probe_counters(
    node: Node,
    platform: CpuPlatform,
    earlier: EarlierGroups = NO_EARLIER_GROUPS,
    most_s: float = SCREENING_S,
) -> Probe:
    """`auto` takes the first of papi, simulated and none that works, and says why."""
    # Events or a prefix in the config mean that the user counts on PAPI.
    insists = platform.events or platform.groups or platform.papi_prefix
    if platform.counters != "auto" or insists:
        source = "papi" if platform.counters == "auto" else platform.counters
        return probe_source(node, platform, source, earlier, most_s)
    refusals = []
    for source in ("papi", "simulated"):
        try:
            probe = probe_source(node, platform, source, earlier, most_s)
        except StorageError:
            raise
        except HwsweepError as error:
            refusals.append(str(error))
        else:
            return replace(probe, reason=" ".join(refusals) or "Hardware counters work here.")
    return Probe(node, " ".join(refusals))


def probe_source(
    node: Node,
    platform: CpuPlatform,
    source: str,
    earlier: EarlierGroups = NO_EARLIER_GROUPS,
    most_s: float = SCREENING_S,
) -> Probe:
    node, reason = node.counting_with(source, platform), "The config asks for it."
    if node.builder.papi:
        program, clock = node.builder.papi_trial(), ProbeClock(most_s)
        with papi_trial(program) as trial:
            choice = choose_events(trial, platform, earlier, clock)
        warnings = tuple(_papi_warnings(choice.groups, trial.blind_cpus, clock))
        versions = {"papi": trial.version}
        return Probe(node, reason, choice.groups, choice.left_out, versions, warnings, choice.unfit)
    if node.builder.valgrind:
        versions = {"valgrind": node.builder.valgrind.version}
        return Probe(node, reason, (callgrind.EVENTS,), versions=versions)
    return Probe(node, reason)


def _papi_warnings(groups: Groups, blind_cpus: list[int], clock: ProbeClock) -> Iterator[str]:
    if blind_cpus and any(map(starts_with_cycles, groups)):
        yield (
            f"CPU(s) {', '.join(map(str, blind_cpus))} read 0 cycles, as a hybrid CPU's other kind "
            "of core does. An execution with a thread there has a time, and null counts. Fix: keep "
            "to the other CPUs, as with `taskset`."
        )
    if clock.ran_out:
        yield (
            f"The probe's time budget ran out. It kept its best packing, {len(groups)} groups, "
            "where fewer might do. Fix: list better ones under `groups:`."
        )
