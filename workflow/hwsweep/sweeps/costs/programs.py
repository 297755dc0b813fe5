"""What the missing runs of programs cost, from the runs that found their regions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from hwsweep.project.survey import ShardState
from hwsweep.regions.programs import ProgramRegion
from hwsweep.study.grid import Shard

# Far less than a region's, since only a sample of the calls is simulated.
_SIMULATOR_SLOWDOWN = 20
_SIMULATOR_START_S = 1.0


def program_seconds(
    regions: Mapping[str, ProgramRegion], shards: Sequence[ShardState]
) -> dict[Shard, float]:
    """A run that several regions lack counts once, for the first of them."""
    by_size = defaultdict(list)
    for shard in shards:
        by_size[regions[shard.shard.region].source.name, shard.shard.size].append(shard)
    return {e[0].shard: _size_seconds(regions[e[0].shard.region], e) for e in by_size.values()}


def _size_seconds(region: ProgramRegion, shards: list[ShardState]) -> float:
    trial = region.source.trials[shards[0].shard.size]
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
