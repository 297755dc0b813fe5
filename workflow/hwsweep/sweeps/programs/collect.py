"""One collector's work on a program at one size, for all the regions that lack rows."""

from collections.abc import Sequence

from hwsweep.errors import HwsweepError
from hwsweep.measure.programs.runs import Runner
from hwsweep.measure.programs.sweep import Member, ProgramSweep
from hwsweep.regions.programs import ProgramRegion
from hwsweep.sweeps.collector import ShardCollector, recording
from hwsweep.sweeps.node import conditions_on, counting_node, identity_on


def measure_program(collectors: Sequence[ShardCollector]) -> None:
    first, *others = collectors
    name, _, size = first.shard
    node, members = counting_node(first), []
    for collector in collectors:
        region = collector.target.region
        assert isinstance(region, ProgramRegion)
        if not region.source.is_known:
            raise HwsweepError(
                f"Program {region.source.name} or a file that it reads has changed during the run. "
                "Run again to measure it as it is now."
            )
        collector.require_identity(identity_on(node, collector.target))
        members.append(Member(region, collector.grid(), collector.writer))
    source, grid = members[0].region.source, members[0].grid
    sweep = ProgramSweep(
        source=source,
        size=size,
        members=members,
        runner=Runner(node, source, size, grid.timeout_s),
        shuffler=first.shuffler(f"{name} {source.name} {size}"),
        retaker=first.retaker(node.topology.cpus, beside=others),
        on_flush=lambda: first.show_progress(grid),
    )
    with recording(collectors, sweep, conditions_on(node)):
        sweep.measure()
