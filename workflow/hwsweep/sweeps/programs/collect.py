"""One collector's work on a program at one size, for all the regions that lack rows."""

from collections.abc import Sequence

from hwsweep.errors import HwsweepError
from hwsweep.measure.conditions import governor, node_warnings, peak_ghz
from hwsweep.measure.harness import WAIT_POLICY
from hwsweep.measure.programs.runs import Runner
from hwsweep.measure.programs.sweep import Member, ProgramSweep
from hwsweep.project.survey import pinned_grid, shard_pin
from hwsweep.sweeps.collector import ShardCollector
from hwsweep.sweeps.node import fitting_node
from hwsweep.sweeps.probe import identity_on


def measure_program(stays: Sequence[ShardCollector]) -> str:
    first = stays[0]
    study, (name, _, size) = first.study, first.shard
    platform = study.config.cpu(name)
    node = fitting_node(study, name).counting_with(first.pin.counter_source, platform)
    members = []
    for stay in stays:
        region = study.program_region(name, stay.shard.region)
        assert region
        if not region.source.is_known:
            raise HwsweepError(
                f"Program {region.source.name} or a file that it reads has changed during the run. "
                "Run again to measure it as it is now."
            )
        here = stay.pin.model_copy(update={"identity": identity_on(node, platform, region)})
        stay.require_identity(shard_pin(study, stay.shard, here).identity)
        members.append(Member(region, pinned_grid(study, name, stay.pin, region.name), stay.writer))
    source, grid = members[0].region.source, members[0].grid
    sweep = ProgramSweep(
        source=source,
        size=size,
        members=members,
        runner=Runner(node, source, size, grid.timeout_s),
        shuffler=first.shuffler(f"{name} {source.name} {size}"),
        retaker=first.retaker(node.topology.cpus, beside=stays[1:]),
        on_flush=lambda: first.show_progress(grid),
    )
    outcome = first.run(
        sweep,
        sweep.measure,
        beside=stays[1:],
        warmup=0,
        governor=governor(node.topology),
        wait_policy=WAIT_POLICY,
        warnings=tuple(node_warnings(node.topology)),
        peak_ghz=peak_ghz(node.topology),
    )
    return outcome + f", with {len(stays) - 1} other region(s)" * (len(stays) > 1)
