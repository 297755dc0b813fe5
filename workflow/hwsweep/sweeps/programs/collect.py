"""One collector's work on a program at one size, for all the regions that lack rows."""

from collections.abc import Sequence
from functools import partial

from hwsweep.errors import HwsweepError
from hwsweep.measure.programs.runs import Place, Runner
from hwsweep.measure.programs.sweep import Member, ProgramSweep
from hwsweep.measure.programs.used_files import UsedFiles
from hwsweep.regions.programs import ProgramRegion, SweptProgram
from hwsweep.store.inventories import amend_inventory
from hwsweep.sweeps.collector import ShardCollector, recording
from hwsweep.sweeps.node import conditions_on, counting_node, identity_on


def measure_program(collectors: Sequence[ShardCollector]) -> None:
    first, *others = collectors
    name, _, size = first.shard
    node, source = counting_node(first), _region(first).source
    if not source.is_known:
        raise HwsweepError(
            f"Program {source.name} or a file that it reads has changed during the run. "
            "Run again to measure it as it is now."
        )
    for collector in collectors:
        collector.require_identity(identity_on(node, collector.target))

    def members() -> list[Member]:
        return [Member(_region(each), each.grid(), each.writer) for each in collectors]

    modules = first.study.config.platforms[name].modules
    part = "all" if first.round is None else str(first.round)
    place = Place(name, modules, size, part, max(each.pin.attempt for each in collectors))
    runner = Runner(node, source, place, first.grid().timeout_s, _used_files(first, source))
    sweep = ProgramSweep(
        source=source,
        size=size,
        members=members(),
        runner=runner,
        shuffler=first.shuffler(f"{name} {source.name} {size}"),
        retaker=first.retaker(node.topology.cpus, beside=others),
        on_flush=lambda: first.show_progress(sweep.members[0].grid),
    )
    with recording(collectors, sweep, conditions_on(node)), runner.working():
        if source.program.search == "guided":
            # Imported late: other sweeps need neither pandas nor the Tuner.
            from hwsweep.sweeps.programs.search import search

            search(first, sweep, members)
        sweep.measure()


def _region(collector: ShardCollector) -> ProgramRegion:
    region = collector.target.region
    assert isinstance(region, ProgramRegion)
    return region


def _used_files(collector: ShardCollector, source: SweptProgram) -> UsedFiles:
    """Each new one is recorded before any row that rests on it."""
    assert source.inventory
    record = partial(
        amend_inventory, collector.study.layout.store, collector.shard.platform, source
    )

    return UsedFiles(
        source,
        collector.shard.size,
        dict(source.inventory.used),
        on_more=lambda used: record(used=used),
        on_outdated=lambda: record(is_outdated=True),
    )
