"""A study: its folder, its config and the regions that the config names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwsweep.project.platforms import MeasuredPlatform, blamed_key
from hwsweep.project.suite import SIZES_KEY, check_sized
from hwsweep.project.targets import Target
from hwsweep.regions.catalog import Region
from hwsweep.regions.computations import Computation, CpuComputation
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.programs import SweptProgram
from hwsweep.study.config import Config
from hwsweep.study.grid import Shard
from hwsweep.study.kinds import PLATFORM_KINDS
from hwsweep.study.layout import Layout
from hwsweep.study.loading import find_config, load_config


@dataclass(frozen=True)
class Study:
    layout: Layout
    config: Config
    platforms: dict[str, MeasuredPlatform]

    @property
    def regions(self) -> dict[str, dict[str, Region]]:
        return {name: platform.regions for name, platform in self.platforms.items()}

    @property
    def programs(self) -> dict[str, list[SweptProgram]]:
        return {name: platform.programs for name, platform in self.platforms.items()}

    def target(self, platform: str, region: str) -> Target:
        return self.platforms[platform].target(region)

    def size_rank(self, shard: Shard) -> int:
        """The place of its size among its region's."""
        return self.sizes(shard.platform, shard.region).index(shard.size)

    def shards(self, platform: str, region: str | None = None) -> list[Shard]:
        regions = [region] if region else self.regions[platform]
        return [Shard(platform, each, s) for each in regions for s in self.sizes(platform, each)]

    def measured_together(self, shard: Shard) -> list[Shard]:
        return self.target(shard.platform, shard.region).measured_together(shard.size)

    def measure_jobs(self, shards: Iterable[Shard]) -> dict[Shard, list[Shard]]:
        """These shards by the one that names their job, and has its manifest and its log."""
        job_of: dict[Shard, Shard] = {}
        jobs: dict[Shard, list[Shard]] = {}
        for shard in shards:
            if shard not in job_of:
                together = self.measured_together(shard)
                job_of |= dict.fromkeys(together, together[0])
            jobs.setdefault(job_of[shard], []).append(shard)
        return jobs

    def sizes(self, platform: str, region: str) -> Sequence[str]:
        return self.target(platform, region).sizes()

    def unknown_programs(self, platform: str) -> list[str]:
        """Those whose regions a probe has yet to find. A frozen platform takes any that it has."""
        return [each.name for each in self.platforms[platform].programs if each.lacks_regions]

    def programs_to_find(self) -> dict[str, list[str]]:
        """By platform."""
        measured = (name for name, each in self.config.platforms.items() if not each.frozen)
        return {name: unknown for name in measured if (unknown := self.unknown_programs(name))}

    def computation(self, platform: str, region: str) -> Computation:
        found = self.regions[platform][region]
        found = found.computation if isinstance(found, CpuComputation) else found
        assert isinstance(found, Computation)
        return found

    def kernel(self, platform: str, region: str) -> Kernel:
        kernel = self.regions[platform][region]
        assert isinstance(kernel, Kernel)
        return kernel


def open_study(
    root: Path,
    overrides: dict[str, Any] | None = None,
    as_run: bool = False,
    partial: bool = False,
) -> Study:
    """`as_run` takes the config that the latest run began with. A `partial` study only reads."""
    layout = Layout(root, partial)
    path = layout.run_config if as_run else find_config(root)
    config = load_config(path, overrides)
    if partial:
        frozen = {
            name: platform.model_copy(update={"frozen": True})
            for name, platform in config.platforms.items()
        }
        config = config.model_copy(update={"platforms": frozen})
    if config.platforms:
        with blamed_key(layout, path, SIZES_KEY):
            check_sized(config)
    platforms: dict[str, MeasuredPlatform] = {}
    for name, keys in config.platforms.items():
        platforms[name] = PLATFORM_KINDS[keys.kind].platform(config, layout, name)
        platforms[name].open(path)
        platforms[name].read_store()
    return Study(layout, config, platforms)


def not_yet_known(platform: str, programs: Sequence[str]) -> str:
    return (
        f"The regions of {', '.join(programs)} on platform {platform} are not yet known: the "
        "program or a size is new or has changed."
    )
