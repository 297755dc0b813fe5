"""A short run on the platform, to estimate a sweep that has nothing stored yet."""

import logging
import time
from contextlib import suppress
from typing import Any

import numpy as np

from hwsweep.measure.harness import WAIT_POLICY, Harness, RegionFailure, environment
from hwsweep.measure.instances import Instance, instance, working_set
from hwsweep.measure.modules import modules_loaded
from hwsweep.measure.probe import Node
from hwsweep.project.study import Study
from hwsweep.project.survey import pinned_grid, survey
from hwsweep.store.coverage import Coverage
from hwsweep.store.part import Footer, encode_part
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.store.schema import Block, executions_table
from hwsweep.study.grid import Configuration, Grid, Shard
from hwsweep.sweeps.costs.samples import PilotRecord
from hwsweep.sweeps.costs.time_model import are_brief
from hwsweep.sweeps.kernels.pilot import sample_kernels
from hwsweep.sweeps.node import fitting_node
from hwsweep.sweeps.probe import pin_for, probe_again, record_programs, with_regions_found

log = logging.getLogger(__name__)

# A region's sizes are tried in rising steps until one has taken this long, or `_CAP_S` while its
# times are too brief to go by.
_LAST_SIZE_S = 2.0
_SIZE_STEP = 4
_CAP_S = 10.0


def run_pilot(study: Study, name: str) -> None:
    """Its times are too few to publish, so they stay out of the store."""
    with modules_loaded(study.config.platforms[name].modules):
        (sample_kernels if study.config.is_gpu(name) else _sample)(study, name)


def _sample(study: Study, name: str) -> None:
    platform = study.config.cpu(name)
    probe = probe_again(study, name, fitting_node(study, name), survey(study, name))
    _try_programs(study, name, probe.node)
    pin = pin_for(probe, platform, next(iter(study.regions[name].values())))
    regions = [r for r in study.regions[name].values() if not study.program_region(name, r.name)]
    grid = pinned_grid(study, name, pin)
    node, record = probe.node, PilotRecord(study, name)
    content: dict[str, Any] = {"times": [], "bytes_per_row": None, "regions": []}
    stated = {"pin": pin.model_dump(mode="json")}
    if record.is_unfinished and record.content["pin"] == stated["pin"]:
        content = record.content
    record.save(content := content | stated)
    for number, region in enumerate(regions, 1):
        if region.name in content["regions"]:
            continue
        log.info("%s: pilot of %s (%d of %d)", name, region.name, number, len(regions))
        sizes = {working_set(region, s, node.hardware): s for s in study.sizes(name, region.name)}
        last = 0
        for size in sorted(sizes):
            if size >= _SIZE_STEP * last or size == max(sizes):
                with instance(node, region, sizes[size]) as prepared:
                    if number == 1 and not last:
                        with suppress(RegionFailure):
                            content["bytes_per_row"] = _bytes_per_row(node, prepared, grid, pin)
                    began, last = time.monotonic(), size
                    found = _time_settings(node, prepared, grid)
                content["times"] += [(region.name, size, *each) for each in found.items()]
                if time.monotonic() - began > (_CAP_S if are_brief(found) else _LAST_SIZE_S):
                    break
        content["regions"].append(region.name)
        record.save(content)
    record.finish(content)


def _try_programs(study: Study, name: str, node: Node) -> None:
    """The runs that find a program's regions also time it. One with pins is left to the probe,
    which asks before it sets stored rows aside."""
    states = survey(study, name)
    pinned = {state.region.name.partition("/")[0] for state in states if state.pin}
    sources = [
        each
        if each.is_known or each.name in pinned
        else with_regions_found(study, name, node, each)
        for each in study.programs[name]
    ]
    record_programs(study, name, sources)


def _start(node: Node, prepared: Instance, configuration: Configuration) -> Harness:
    env = environment(node.topology, configuration.threads, configuration.affinity, WAIT_POLICY)
    command, env = [str(prepared.program)], env | prepared.variables
    return Harness(command, prepared.size_bytes, configuration.threads, _CAP_S, env)


def _time_settings(node: Node, prepared: Instance, grid: Grid) -> dict[Configuration, float]:
    counts = sorted({each.threads for each in grid.configurations})
    # Two threads show what contention costs, which the ends of the range do not.
    sampled = {*counts[:2], counts[-1]}
    times = {}
    for configuration in grid.configurations:
        if configuration.threads in sampled:
            with suppress(RegionFailure), _start(node, prepared, configuration) as harness:
                harness.await_setup()
                harness.select(configuration)
                harness.check()
                times[configuration] = harness.last_execution_s
                if harness.last_execution_s < 0.01:
                    times[configuration] = float(np.median(harness.run(0, 5).time_s))
    return times


def _bytes_per_row(node: Node, prepared: Instance, grid: Grid, pin: ActiveIdentity) -> float:
    """What one more row adds to a part, found by encoding a sample and twice that sample."""
    configuration, blocks = grid.configurations[0], []
    with _start(node, prepared, configuration) as harness:
        harness.await_setup()
        harness.select(configuration)
        harness.check()
        count = int(np.clip(0.5 / harness.last_execution_s / len(grid.groups), 2, 500))
        for half in (0, 1):
            for group in grid.groups:
                done = harness.run(0, count, group.events)
                repetitions = range(half * count, (half + 1) * count)
                block = Block(
                    configuration,
                    group,
                    repetitions,
                    0,
                    "",
                    0,
                    time_s=done.time_s,
                    counts=done.counts,
                    busiest_cycles=done.busiest,
                )
                blocks.append(block)
    one, two = (
        len(encode_part(executions_table(Shard("", "", ""), "", "", some), Footer(pin, Coverage())))
        for some in (blocks[: len(blocks) // 2], blocks)
    )
    return max(two - one, 1) / (count * len(grid.groups))
