"""Choosing among a program's builds, where stores from several sites were copied together."""

from collections.abc import Sequence
from pathlib import Path

from hwsweep.project.standing import Standing, standing
from hwsweep.regions.programs import RUN, Inventory, ProgramRegion, SweptProgram
from hwsweep.store.inventories import read_inventories
from hwsweep.store.measurement import Measurement
from hwsweep.store.shard import holdings
from hwsweep.study.config import Config
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout
from hwsweep.sweeps.programs.grid import ProgramGrids


def stored_programs(config: Config, layout: Layout, platform: str) -> list[SweptProgram]:
    """Each with the regions that the store has of it."""
    keys, root, programs = config.cpu(platform), layout.root.absolute(), []
    for name, program in keys.programs.items():
        found: Sequence[Inventory | None] = read_inventories(layout.store, platform, name)
        builds = [SweptProgram(name, program, root, each, keys.frozen) for each in found or [None]]
        programs.append(_best_source(config, layout.store, platform, builds))
    return programs


def _best_source(
    config: Config, store: Path, platform: str, sources: Sequence[SweptProgram]
) -> SweptProgram:
    """The build that this machine has. Without one, the build of the newest complete rows.

    The first is that of `_program.json`, which the copy that came last has replaced.
    """
    first = sources[0]
    if len(sources) == 1 or (first.is_here and first.fits_files_here):
        return first
    # Only a watched run lists all the files that may have been edited since.
    known = [
        each
        for each in sources
        if each.fits_files_here
        and each.has_program == any(other.has_program for other in sources)
        and (each is first or not each.has_program or _is_watched(each))
    ]

    def rank(source: SweptProgram) -> Standing:
        found = {
            shard: _measurements(store, shard, region)
            for region in source.regions()
            for shard in (Shard(platform, region.name, size) for size in region.sizes)
        }
        complete = (
            any(_is_complete(config, shard, each) for each in some) for shard, some in found.items()
        )
        return standing(config, found, not all(complete))

    return max(known, key=rank, default=first)


def _is_watched(source: SweptProgram) -> bool:
    return all(trial.writes is not None for trial in source.trials.values())


def _measurements(store: Path, shard: Shard, region: ProgramRegion) -> list[Measurement]:
    wanted = region.source_digest_at(shard.size, region.source_digest)
    return [
        each
        for folder in (store / str(shard)).glob("*")
        for each in holdings(folder).measurements
        if each.parts[0].footer.pin.identity.region_source == wanted
    ]


def _is_complete(config: Config, shard: Shard, measurement: Measurement) -> bool:
    pin, coverage = measurement.pin, measurement.coverage
    program, _, region = shard.region.partition("/")
    grids = ProgramGrids(config, shard.platform, program, pin.identity.cpu)
    return not coverage.missing_rows(grids.grid(pin.groups, coverage.tried, region == RUN))
