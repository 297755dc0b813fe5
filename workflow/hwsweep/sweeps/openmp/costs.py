"""What missing shards of OpenMP regions cost: by stored times, a pilot's, or else roughly."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hwsweep.errors import HwsweepError
from hwsweep.measure.adaptive import grid_stages
from hwsweep.measure.instances import working_set
from hwsweep.project.survey import RegionState, ShardState
from hwsweep.regions.catalog import Region
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.study.config import Config
from hwsweep.study.grid import Configuration, Grid
from hwsweep.study.hardware import Hardware
from hwsweep.sweeps.estimate import FOOTER_BYTES, Estimate
from hwsweep.sweeps.openmp.time_model import TimeModel, Timings
from hwsweep.sweeps.openmp.work import RoughTimes, work_of
from hwsweep.sweeps.pilot_record import Pilot

# Rough costs beside the regions' own time.
_JOB_S = 1.0
_PROCESS_S = 0.01
_SETUP_S_PER_BYTE = 1e-9
_RESET_S_PER_BYTE = 2e-10
_EXECUTION_S = 2e-5
_SIMULATOR_START_S = 0.5
_SIMULATOR_SLOWDOWN = 100
_ROW_BYTES = 15

Floats = NDArray[np.float64]


class RegionPilot(Pilot):
    # Each with its region and its working set.
    times: list[tuple[str, int, Configuration, float]] = Field([])
    bytes_per_row: float | None = None
    # Those that are finished.
    regions: list[str] = Field([])
    pin: ActiveIdentity | None = None


@dataclass
class Evidence:
    regions: dict[str, Region]
    bytes_per_row: float | None
    timings: dict[str, Timings] = field(default_factory=dict)


def gather_evidence(
    pilot: RegionPilot, regions: Iterable[Region], states: Sequence[RegionState]
) -> Evidence:
    """Of those regions alone: a program's few rows would make every row look large."""
    evidence = Evidence({region.name: region for region in regions}, pilot.bytes_per_row)
    for region, size, configuration, seconds in pilot.times:
        evidence.timings.setdefault(region, {}).setdefault(size, {})[configuration] = seconds
    parts = []
    for state in (each for each in states if each.region.name in evidence.regions):
        for shard in state.shards:
            parts += shard.held.parts
            if state.pin and shard.held.coverage.seconds:
                size = working_set(state.region, shard.shard.size, state.pin.identity.cpu)
                known = evidence.timings.setdefault(state.region.name, {}).setdefault(size, {})
                known |= shard.held.coverage.seconds
    if parts:
        evidence.bytes_per_row = sum(p.data_bytes for p in parts) / sum(p.rows for p in parts)
    return evidence


def estimate_regions(
    config: Config, hardware: Hardware, evidence: Evidence, shards: Sequence[ShardState]
) -> Estimate:
    """Of the shards of the evidence's regions."""
    shards = [each for each in shards if each.missing and each.shard.region in evidence.regions]
    by_region, too_slow, rough_regions = defaultdict(list), {}, set()
    seconds, disk = {}, len(shards) * FOOTER_BYTES
    for shard in shards:
        # A region may keep its own schedule at only some sizes.
        by_region[shard.shard.region, shard.grid.with_default].append(shard)
    for (name, _), some in by_region.items():
        region, grid = evidence.regions[name], some[0].grid
        known = TimeModel(evidence.timings[name], grid) if name in evidence.timings else None
        rough = RoughTimes(grid, hardware)
        threads = np.array([each.threads for each in grid.with_default])
        for shard in some:
            size = _working_set(region, shard.shard.size, hardware)
            work = work_of(region, shard.shard.size)
            is_timed = known and known.reaches(size)
            if not is_timed:
                rough_regions.add(name)
            # The work of a user's region is unknown, so any time is a better guide.
            if known and (is_timed or region.is_own):
                times = known.at(size, work.growth)
            else:
                times = rough.at(work, size)
            native, simulated = _missing_by_configuration(shard, times)
            seconds[shard.shard] = _JOB_S + _native_seconds(config, shard, size, times, native)
            seconds[shard.shard] += _simulator_seconds(hardware, (times * threads).min(), simulated)
            if share := np.mean((times > config.timeout_s) & (native > 0)):
                too_slow[shard.shard] = float(share)
            disk += round((native.sum() + simulated.sum()) * (evidence.bytes_per_row or _ROW_BYTES))
    return Estimate(seconds, disk, sorted(rough_regions), too_slow)


def _working_set(region: Region, size: str, hardware: Hardware) -> int:
    """A size that this hardware cannot give is refused elsewhere, and costs nothing."""
    try:
        return working_set(region, size, hardware)
    except HwsweepError:
        return 1


def _group_counts(grid: Grid) -> NDArray[np.int64]:
    """Of the configurations, and last the default, which is only timed."""
    return np.append(np.full(len(grid.configurations), len(grid.groups)), 1)


def _missing_by_configuration(shard: ShardState, times: Floats) -> tuple[Floats, Floats]:
    """The native and the simulated executions, in the order of `times`."""
    grid, count = shard.grid, len(times)
    groups = _group_counts(grid)
    most = groups * np.array(
        [grid.affordable(s) for s in groups * times] if grid.budget_s else grid.repetitions
    )
    if not shard.held.parts:
        each = grid.untimed_repetitions if grid.untimed else 0
        return most, np.append(np.full(count - 1, each), 0)
    native, simulated, coverage = np.zeros(count), np.zeros(count), shard.held.coverage
    places = {each: place for place, each in enumerate(grid.with_default)}
    for configuration, group, wanted in coverage.missing(grid):
        (simulated if group.is_untimed else native)[places[configuration]] += wanted.bit_count()
    # Once a configuration has a time, the coverage itself heeds the budget.
    timed = [each in coverage.first_seconds for each in places]
    return np.where(timed, native, np.minimum(native, most)), simulated


def _native_seconds(
    config: Config, shard: ShardState, size_bytes: int, times: Floats, executions: Floats
) -> float:
    """At most, where repetitions are adaptive."""
    grid, rounds = shard.grid, config.rounds
    repetitions = np.ceil(executions / _group_counts(grid))
    # Each stage visits a configuration in every round that it has repetitions for.
    ends = [0, *grid_stages(grid, rounds), grid.repetitions]
    visits = np.sum([np.clip(repetitions - a, 0, min(b - a, rounds)) for a, b in pairwise(ends)], 0)
    visit_s = max(config.warmup, 1) * times + size_bytes * _RESET_S_PER_BYTE
    each = executions * (times + _EXECUTION_S) + visits * visit_s
    each = np.where(times > config.timeout_s, config.timeout_s * (executions > 0), each)
    processes = visits.max() * (len({c[:2] for c in grid.configurations}) + 1)
    return float(each.sum() + processes * (_PROCESS_S + size_bytes * _SETUP_S_PER_BYTE))


def _simulator_seconds(hardware: Hardware, serial_s: float, executions: Floats) -> float:
    if not (configurations := np.count_nonzero(executions)):
        return 0.0
    # The simulator's work is that of one thread, however many it runs. One execution warms it.
    work = (executions.sum() + configurations) * serial_s * _SIMULATOR_SLOWDOWN
    return float(_SIMULATOR_START_S + work / min(hardware.cores, configurations))
