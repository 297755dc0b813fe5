"""A study: its folder, its config and the regions that the config names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwsweep.errors import HwsweepError
from hwsweep.regions.catalog import Region, all_regions, select_regions
from hwsweep.study.config import Config
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout
from hwsweep.study.loading import find_config, load_config


@dataclass(frozen=True)
class Study:
    layout: Layout
    config: Config
    regions: dict[str, dict[str, Region]]

    def shards(self, platform: str, region: str | None = None) -> list[Shard]:
        regions = [region] if region else self.regions[platform]
        sizes = self.config.platforms[platform].sizes
        return [Shard(platform, each, size) for each in regions for size in sizes]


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
    known = all_regions(layout.own_regions)
    regions = {}
    for name, platform in config.platforms.items():
        try:
            regions[name] = {each.name: each for each in select_regions(platform.regions, known)}
        except HwsweepError as error:
            raise HwsweepError(f"{path}: platforms.{name}.regions: {error}") from None
    return Study(layout, config, regions)
