"""Fitting a study with a time budget, such as the overnight preset, to a platform's hardware."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from hwsweep.errors import HwsweepError
from hwsweep.project.study import Study
from hwsweep.project.survey import ShardState
from hwsweep.store.shard import StoredShard
from hwsweep.study.grid import Group, Shard
from hwsweep.study.hardware import Hardware
from hwsweep.study.sizes import doubling_ladder, ladder_faults
from hwsweep.study.suite import in_suite
from hwsweep.sweeps.openmp.costs import Evidence, estimate_regions
from hwsweep.sweeps.openmp.target import make_grid
from hwsweep.sweeps.platform_plan import Adaptation

# The rest of the cap is for the probe, and for an estimate that is low.
_SHARE_OF_CAP = 0.8
_LEAST_BUDGET_S, _LEAST_TIMEOUT_S = 1, 5


def adaptation(
    study: Study, name: str, hardware: Hardware, groups: Sequence[Group], evidence: Evidence
) -> Adaptation | None:
    """None if the config fits as it is. The platforms share the cap equally."""
    config, own = study.config, list(study.config.cpu(name).cache_sizes)
    if not (own and config.repetitions.budget_s and hardware.l1 and hardware.l2):
        return None
    sharers = sum(not platform.frozen for platform in config.platforms.values())
    allowed = _SHARE_OF_CAP * (config.slurm.max_node_hours or float("inf")) / sharers
    regions = [region for region in evidence.regions if not in_suite(region)]
    sizes = doubling_ladder(hardware)
    with suppress(HwsweepError):
        sizes = sizes if ladder_faults(own, hardware) else own
    for keys in _ever_cheaper(Adaptation(sizes, config.repetitions.budget_s, config.timeout_s)):
        repetitions = config.repetitions.model_copy(update={"budget_s": keys.budget_s})
        tried = config.model_copy(update={"repetitions": repetitions, "timeout_s": keys.timeout_s})
        grid = make_grid(tried, name, hardware.cores, groups)
        shards = [
            ShardState(Shard(name, r, s), grid, StoredShard()) for r in regions for s in keys.sizes
        ]
        if (cost := estimate_regions(tried, hardware, evidence, shards)).node_hours <= allowed:
            break
    unchanged = keys == Adaptation(own, config.repetitions.budget_s, config.timeout_s)
    return None if unchanged else replace(keys, node_hours=cost.node_hours, warning=cost.timeouts())


def _ever_cheaper(keys: Adaptation) -> Iterator[Adaptation]:
    """What loses least goes first: repetitions, then slow configurations, then whole sizes."""
    for timeout_s in _halvings(keys.timeout_s, _LEAST_TIMEOUT_S):
        for budget_s in _halvings(keys.budget_s, _LEAST_BUDGET_S):
            yield (least := replace(keys, budget_s=budget_s, timeout_s=timeout_s))
    # Every other size from the top, so that the ladder reaches memory for as long as it can.
    for size in [*keys.sizes[-2:0:-2], *keys.sizes[:0:-2]]:
        yield (least := replace(least, sizes=[each for each in least.sizes if each != size]))


def _halvings(first: float, least: float) -> list[float]:
    return [first, *(value for power in range(1, 20) if (value := first / 2**power) >= least)]
