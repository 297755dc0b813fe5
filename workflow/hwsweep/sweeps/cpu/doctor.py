"""What this node can measure, and how to fix what it cannot."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.errors import HwsweepError
from hwsweep.measure.conditions import LoadMeter, governor, node_warnings
from hwsweep.measure.launch.energy import describe_energy, readable_energy
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.probe import Node, Probe, misfits, probe_source, this_node, this_topology
from hwsweep.regions.catalog import BUILT_IN, Region
from hwsweep.store.uncounted import explain_left_out
from hwsweep.study.cpu import CpuPlatform
from hwsweep.sweeps.sweeper import Finding


def examine(platform: CpuPlatform) -> Iterator[Finding]:
    try:
        with modules_loaded(platform.modules):
            yield from _examine(platform)
    except HwsweepError as error:
        yield Finding("error", "modules", str(error))


def _examine(platform: CpuPlatform) -> Iterator[Finding]:
    try:
        topology = this_topology(platform)
    except HwsweepError as error:
        yield Finding("error", "system", str(error))
        return
    yield Finding("ok", "hardware", f"{topology.hardware}; governor {governor(topology)}")
    yield Finding("ok" if readable_energy() else "no", "energy", describe_energy())
    for misfit in misfits(platform, topology.hardware):
        yield Finding("error", "config", misfit)
    load = LoadMeter(topology.cpus)
    time.sleep(load.window_s)
    load.update()
    with TemporaryDirectory(prefix="hwsweep-") as builds:
        try:
            node = this_node(platform, Path(builds))
            node.builder.harness(Region("stream/triad", BUILT_IN / "stream/triad.c"))
        except HwsweepError as error:
            yield Finding("error", "compiler", str(error))
        else:
            yield Finding("ok", "compiler", f"{node.builder.compiler.version}, with OpenMP")
            yield from _counter_sources(node, platform)
    for warning in (*node_warnings(topology), *load.warnings()):
        yield Finding("warning", "conditions", warning)


def _counter_sources(node: Node, platform: CpuPlatform) -> Iterator[Finding]:
    working = []
    for source in ("papi", "simulated"):
        try:
            probe = probe_source(node, platform, source)
        except HwsweepError as error:
            yield Finding("error" if platform.counters == source else "no", source, str(error))
        else:
            working.append(source)
            yield Finding("ok", source, _describe(probe))
            for omission in explain_left_out(probe.left_out):
                yield Finding("no", source, omission)
            for warning in probe.warnings:
                yield Finding("warning", source, warning)
    yield Finding("ok", "counters", f"`counters: auto` picks {[*working, 'none'][0]} here.")


def _describe(probe: Probe) -> str:
    tool = ", ".join(f"{name} {version}" for name, version in probe.versions.items())
    count = len({event for group in probe.groups for event in group})
    return f"{tool}: {count} counters in {len(probe.groups)} group(s)"
