"""A short run on the platform, to estimate a sweep that has nothing stored yet."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hwsweep.measure.harness import WAIT_POLICY, Harness, RegionFailure, environment
from hwsweep.measure.instances import Instance, instance, working_set
from hwsweep.measure.probe import Node
from hwsweep.project.study import Study
from hwsweep.regions.catalog import Region
from hwsweep.store.coverage import Coverage
from hwsweep.store.part import Footer, encode_part
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.store.schema import Block, executions_table
from hwsweep.study.grid import Configuration, Grid, Shard
from hwsweep.sweeps.openmp.costs import RegionPilot
from hwsweep.sweeps.openmp.target import make_grid
from hwsweep.sweeps.openmp.time_model import are_brief
from hwsweep.sweeps.pilot_record import PilotRecord

log = logging.getLogger(__name__)

# A region's sizes are tried in rising steps until one has taken this long, or `_CAP_S` while its
# times are too brief to go by.
_LAST_SIZE_S = 2.0
_SIZE_STEP = 4
_CAP_S = 10.0


def sample_regions(
    study: Study, name: str, regions: Sequence[Region], node: Node, pin: ActiveIdentity
) -> None:
    grid = make_grid(study.config, name, node.hardware.cores, pin.groups)
    record = PilotRecord(study, name, RegionPilot)
    if not (record.is_unfinished and record.content.pin == pin):
        record.content = RegionPilot(pin=pin)
    record.save()
    pilot = record.content
    for number, region in enumerate(regions, 1):
        if region.name in pilot.regions:
            continue
        log.info("%s: pilot of %s (%d of %d)", name, region.name, number, len(regions))
        sizes = {working_set(region, s, node.hardware): s for s in study.sizes(name, region.name)}
        last = 0
        for size in sorted(sizes):
            if size >= _SIZE_STEP * last or size == max(sizes):
                with instance(node, region, sizes[size]) as prepared:
                    if number == 1 and not last:
                        with suppress(RegionFailure):
                            pilot.bytes_per_row = _bytes_per_row(node, prepared, grid, pin)
                    began, last = time.monotonic(), size
                    found = _time_settings(node, prepared, grid)
                pilot.times += [(region.name, size, *each) for each in found.items()]
                if time.monotonic() - began > (_CAP_S if are_brief(found) else _LAST_SIZE_S):
                    break
        pilot.regions.append(region.name)
        record.save()
    record.finish()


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
