"""Measuring one shard of an OpenMP region, in stages where the repetitions are not fixed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hwsweep.measure import adaptive
from hwsweep.measure.instances import instance
from hwsweep.measure.sweep import Sweep
from hwsweep.store.rows import last_retakes, undisturbed_times
from hwsweep.store.shard import read_measurement
from hwsweep.study.grid import Configuration, Grid
from hwsweep.sweeps.collector import ShardCollector, recording
from hwsweep.sweeps.node import conditions_on, counting_node, identity_on


def measure_region(collectors: Sequence[ShardCollector]) -> None:
    (collector,) = collectors
    node, region = counting_node(collector), collector.target.region
    collector.require_identity(identity_on(node, collector.target))
    with instance(node, region, collector.shard.size) as prepared:
        grid = collector.grid()
        sweep = Sweep(
            config=collector.study.config,
            grid=grid,
            node=node,
            instance=prepared,
            is_own=region.is_own,
            writer=collector.writer,
            shuffler=collector.shuffler(collector.shard),
            retaker=collector.retaker(node.topology.cpus),
            on_flush=lambda: collector.show_progress(grid),
        )
        with recording(collectors, sweep, conditions_on(node)):
            if _measure_in_stages(collector, sweep):
                sweep.measure_natively(grid.repetitions)
                sweep.simulate()


def _measure_in_stages(collector: ShardCollector, sweep: Sweep) -> bool:
    """Returns whether to go on to the last stage. A single round's job does only one stage."""
    grid, writer = sweep.grid, collector.writer
    deciding = adaptive.stages(sweep.config.rounds, grid.repetitions) if grid.adaptive else []
    for count in adaptive.grid_stages(grid, sweep.config.rounds):
        sweep.measure_natively(count)
        writer.flush()
        writer.read_other_rounds()
        everyones = replace(writer.coverage, scope=(1 << count) - 1)
        if everyones.missing_timed_repetitions(grid):
            return False
        if count in deciding:
            for configuration in adaptive.finished(_stored_times(collector, grid, count)):
                if configuration not in writer.coverage.settled:
                    writer.settle(configuration, count)
        if collector.round is not None and writer.rows_added:
            return False
    return True


def _stored_times(
    collector: ShardCollector, grid: Grid, up_to: int
) -> dict[Configuration, NDArray[np.float64]]:
    table = last_retakes(read_measurement(collector.writer.stored(), lean=True))
    rows = undisturbed_times(table, collector.study.config.cleaning.max_other_load)
    times = defaultdict(list)
    for configuration, _, _, repetition, _, time_s in rows:
        if repetition < up_to:
            times[configuration].append(time_s)
    return {
        each: np.array(times[each])
        for each in grid.with_default
        if each in times and not collector.writer.coverage.standing_failures(each, grid)
    }
