"""Measuring one shard of an OpenMP region, in stages where the repetitions are not fixed."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hwsweep.measure import adaptive
from hwsweep.measure.conditions import governor, node_warnings, peak_ghz
from hwsweep.measure.harness import WAIT_POLICY
from hwsweep.measure.instances import Instance, instance
from hwsweep.measure.probe import Node
from hwsweep.measure.sweep import Sweep
from hwsweep.project.overrides import overrides
from hwsweep.project.survey import pinned_grid
from hwsweep.store.rows import last_retakes, undisturbed_times
from hwsweep.store.shard import read_measurement
from hwsweep.study.grid import Configuration, Grid
from hwsweep.sweeps.collector import ShardCollector
from hwsweep.sweeps.node import fitting_node


def measure_region(stay: ShardCollector) -> str:
    study, shard, platform = stay.study, stay.shard, stay.study.config.cpu(stay.shard.platform)
    region = study.regions[shard.platform][shard.region]
    node = fitting_node(study, shard.platform).counting_with(stay.pin.counter_source, platform)
    stay.require_identity(node.identity(region))
    with instance(node, region, shard.size) as prepared:
        return _sweep(stay, node, prepared)


def _sweep(stay: ShardCollector, node: Node, prepared: Instance) -> str:
    study, shard = stay.study, stay.shard
    grid = pinned_grid(study, shard.platform, stay.pin)
    grid = overrides(study, shard, stay.pin).planned(grid, stay.writer.coverage)
    sweep = Sweep(
        config=study.config,
        grid=grid,
        node=node,
        instance=prepared,
        is_own=study.regions[shard.platform][shard.region].is_own,
        writer=stay.writer,
        shuffler=stay.shuffler(shard),
        retaker=stay.retaker(node.topology.cpus),
        on_flush=lambda: stay.show_progress(grid),
    )

    def measure() -> None:
        if _measure_in_stages(stay, sweep):
            sweep.measure_natively(grid.repetitions)
            sweep.simulate()

    return stay.run(
        sweep,
        measure,
        governor=governor(node.topology),
        wait_policy=WAIT_POLICY,
        warnings=tuple(node_warnings(node.topology)),
        peak_ghz=peak_ghz(node.topology),
    )


def _measure_in_stages(stay: ShardCollector, sweep: Sweep) -> bool:
    """Returns whether to go on to the last stage. A single round's job does only one stage."""
    grid, writer = sweep.grid, stay.writer
    deciding = adaptive.stages(sweep.config.rounds, grid.repetitions) if grid.adaptive else []
    for count in adaptive.grid_stages(grid, sweep.config.rounds):
        sweep.measure_natively(count)
        writer.flush()
        writer.read_other_rounds()
        everyones = replace(writer.coverage, scope=(1 << count) - 1)
        if everyones.missing_timed_repetitions(grid):
            return False
        if count in deciding:
            for configuration in adaptive.finished(_stored_times(stay, grid, count)):
                if configuration not in writer.coverage.settled:
                    writer.settle(configuration, count)
        if stay.round is not None and writer.rows_added:
            return False
    return True


def _stored_times(
    stay: ShardCollector, grid: Grid, up_to: int
) -> dict[Configuration, NDArray[np.float64]]:
    table = last_retakes(read_measurement(stay.writer.stored(), lean=True))
    rows = undisturbed_times(table, stay.study.config.cleaning.max_other_load)
    times = defaultdict(list)
    for configuration, _, _, repetition, _, time_s in rows:
        if repetition < up_to:
            times[configuration].append(time_s)
    return {
        each: np.array(times[each])
        for each in grid.with_default
        if each in times and not stay.writer.coverage.standing_failures(each, grid)
    }
