"""What the missing runs of programs cost, from the runs that found their regions."""

from collections import defaultdict
from collections.abc import Sequence

from hwsweep.project.survey import ShardState
from hwsweep.regions.program_space import cores_of, named
from hwsweep.regions.programs import RUN_SUFFIX, SweptProgram
from hwsweep.study.grid import Group, Values
from hwsweep.sweeps.estimate import FOOTER_BYTES, Estimate

# Far less than a region's, since only a sample of the calls is simulated.
_SIMULATOR_SLOWDOWN = 20
_SIMULATOR_START_S = 1.0
_ROW_BYTES = 50


def estimate_programs(programs: Sequence[SweptProgram], shards: Sequence[ShardState]) -> Estimate:
    """Of their shards. A run that several regions lack counts once, for the first of them."""
    sources = {region.name: each for each in programs for region in each.regions()}
    shards = [each for each in shards if each.missing and each.shard.region in sources]
    by_size = defaultdict(list)
    for shard in shards:
        by_size[sources[shard.shard.region].name, shard.shard.size].append(shard)
    seconds = {e[0].shard: _size_seconds(sources[e[0].shard.region], e) for e in by_size.values()}
    return Estimate(seconds, sum(_ROW_BYTES * each.missing + FOOTER_BYTES for each in shards), [])


def _size_seconds(source: SweptProgram, shards: list[ShardState]) -> float:
    trial, grid = source.trials[shards[0].shard.size], shards[0].grid
    serial = max(0, trial.seconds - trial.seconds_in_regions)
    work = trial.seconds_in_regions * trial.threads
    # By configuration, group, and whether it counts the whole run.
    runs: dict[tuple[Values, Group, bool], int] = defaultdict(int)
    timed: dict[Values, float] = {}
    for shard in shards:
        if is_run := shard.shard.region.endswith(RUN_SUFFIX):
            timed = shard.held.coverage.seconds
        for configuration, group, wanted in shard.held.coverage.missing(shard.grid):
            runs[configuration, group, is_run and bool(group.events)] |= wanted
    seconds = max(each.grid.unchosen_rows for each in shards) * trial.seconds
    simulated = set()
    for (configuration, group, _), wanted in runs.items():
        cores = cores_of(configuration)
        # Regions are taken to scale perfectly, which overrates a run on few threads.
        each = timed.get(configuration) or min(serial + work / cores, grid.timeout_s)
        if group.is_untimed:
            # One simulation serves every affinity.
            key = str(named(configuration) | {"affinity": ""})
            each = (_SIMULATOR_START_S + (serial + work) * _SIMULATOR_SLOWDOWN) * (
                key not in simulated
            )
            simulated.add(key)
        seconds += each * wanted.bit_count()
    return seconds
