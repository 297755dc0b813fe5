"""What the missing runs of programs cost, from the runs that found their regions."""

from collections import defaultdict
from collections.abc import Sequence

from hwsweep.project.survey import ShardState
from hwsweep.regions.programs import SweptProgram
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
    trial = source.trials[shards[0].shard.size]
    serial = max(0, trial.seconds - trial.seconds_in_regions)
    work = trial.seconds_in_regions * trial.threads
    runs: dict[tuple[int, str, str, bool], int] = defaultdict(int)
    for shard in shards:
        for configuration, group, wanted in shard.held.coverage.missing(shard.grid):
            affinity = "" if group.is_untimed else configuration.affinity
            runs[configuration.threads, affinity, group.name, group.is_untimed] |= wanted
    seconds = 0.0
    for (threads, _, _, simulated), wanted in runs.items():
        # Regions are taken to scale perfectly, which overrates a run on few threads.
        each = min(serial + work / threads, shards[0].grid.timeout_s)
        if simulated:
            each = _SIMULATOR_START_S + (serial + work) * _SIMULATOR_SLOWDOWN
        seconds += each * wanted.bit_count()
    return seconds
