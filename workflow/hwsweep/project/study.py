"""A study: its folder, its config and the regions that the config names."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hwsweep.errors import HwsweepError
from hwsweep.files import yaml_files
from hwsweep.placement.specification import load_specification
from hwsweep.project.program_choice import best_source
from hwsweep.project.suite import check_sized, computations
from hwsweep.regions.builds import Build, Dependencies
from hwsweep.regions.catalog import KERNELS, OWN_SUITE, Region, all_regions, select_regions
from hwsweep.regions.computations import Computation, CpuComputation
from hwsweep.regions.dependencies import current_build, is_watched
from hwsweep.regions.kernels import Kernel
from hwsweep.regions.programs import Inventory, ProgramRegion, SweptProgram
from hwsweep.store.builds import read_builds
from hwsweep.store.inventories import read_inventories
from hwsweep.store.pins import read_pin
from hwsweep.study.config import Config
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.grid import Shard
from hwsweep.study.layout import Layout
from hwsweep.study.loading import find_config, load_config
from hwsweep.study.suite import in_suite


@dataclass(frozen=True)
class Study:
    layout: Layout
    config: Config
    regions: dict[str, dict[str, Region]]
    programs: dict[str, list[SweptProgram]] = field(default_factory=dict)

    def size_rank(self, shard: Shard) -> int:
        """The place of its size among its region's."""
        return self.sizes(shard.platform, shard.region).index(shard.size)

    def shards(self, platform: str, region: str | None = None) -> list[Shard]:
        regions = [region] if region else self.regions[platform]
        return [Shard(platform, each, s) for each in regions for s in self.sizes(platform, each)]

    def sizes(self, platform: str, region: str) -> Sequence[str]:
        if in_suite(region):
            return self.computation(platform, region).sizes()
        if self.config.is_gpu(platform):
            return self.kernel(platform, region).sizes(self.config.gpu(platform).sizes)
        of_program = self.program_region(platform, region)
        return of_program.sizes if of_program else self.config.cpu(platform).sizes

    def program_region(self, platform: str, region: str) -> ProgramRegion | None:
        found = self.regions[platform].get(region)
        return found if isinstance(found, ProgramRegion) else None

    def measured_together(self, shard: Shard) -> list[Shard]:
        """The shard itself, or all those that the same runs of a program fill."""
        if not (region := self.program_region(shard.platform, shard.region)):
            return [shard]
        names = (
            name
            for name in self.regions[shard.platform]
            if name.startswith(f"{region.source.name}/")
        )
        return [
            shard._replace(region=n) for n in names if shard.size in self.sizes(shard.platform, n)
        ]

    def unknown_programs(self, platform: str) -> list[str]:
        """Those whose regions a probe has yet to find. A frozen platform takes any that it has."""
        frozen = self.config.platforms[platform].frozen
        return [
            source.name
            for source in self.programs.get(platform, ())
            if not (
                source.trials.keys() == source.program.sizes.keys() if frozen else source.is_known
            )
        ]

    def programs_to_find(self) -> dict[str, list[str]]:
        """By platform."""
        measured = (name for name, each in self.config.platforms.items() if not each.frozen)
        return {name: unknown for name in measured if (unknown := self.unknown_programs(name))}

    def set_programs(self, platform: str, sources: list[SweptProgram]) -> None:
        regions = self.regions[platform].items()
        others = {name: each for name, each in regions if not isinstance(each, ProgramRegion)}
        self.regions[platform] = others | {r.name: r for each in sources for r in each.regions()}
        self.programs[platform] = sources

    def read_programs(self, platform: str) -> None:
        """With the regions that the store has of them."""
        if not self.config.is_gpu(platform):
            root, store = self.layout.root.absolute(), self.layout.store
            frozen = self.config.cpu(platform).frozen
            sources = []
            for name, program in self.config.cpu(platform).programs.items():
                found: Sequence[Inventory | None] = read_inventories(store, platform, name)
                builds = [
                    SweptProgram(name, program, root, each, frozen) for each in found or [None]
                ]
                sources.append(best_source(self.config, store, platform, builds))
            self.set_programs(platform, sources)

    def watched_regions(self, platform: str) -> list[Region]:
        """Those that hwsweep builds, and that may depend on the user's other files."""
        flags, regions = self.config.platforms[platform].flags, self.regions[platform].values()
        return [r for r in regions if not isinstance(r, ProgramRegion) and is_watched(r, flags)]

    def read_builds(self, platform: str) -> None:
        for region in self.watched_regions(platform):
            builds = read_builds(self.layout.store, platform, region.name)
            region = replace(region, root=self.layout.root.absolute())
            # A damaged pin or source is reported by the commands that need it.
            with suppress(HwsweepError):
                region = region.with_build(self._current_build(platform, region, builds))
            self.regions[platform][region.name] = region

    def _current_build(self, platform: str, region: Region, builds: list[Build]) -> Build | None:
        flags = self.config.platforms[platform].flags
        pin = read_pin(self.layout.store, platform, region.name)
        builds = [each for each in builds if each.flags == flags]
        pinned = pin.identity.region_source if pin else ""
        code = pinned.partition(".")[0]
        if code != pinned and all(each.code_digest != code for each in builds):
            # The rows were copied without the record of their build.
            unknown = Dependencies()
            builds.append(
                Build(code_digest=code, flags=flags, dependencies=unknown, region_source=pinned)
            )
        return current_build(region, builds, pinned) if builds else None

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
    known: dict[str, Mapping[str, Region]] = {
        "cpu": all_regions(layout.own_regions),
        "kernel": all_kernels(layout.own_regions),
        "target": {},
    }
    study = Study(layout, config, {})
    for name, platform in config.platforms.items():
        key = "polybench_gpu.sizes"
        try:
            check_sized(config)
            key = f"platforms.{name}.regions"
            choice = {**known[platform.form], **computations(config, name)}
            study.regions[name] = {r.name: r for r in select_regions(platform.regions, choice)}
            for region in study.regions[name]:
                shared = in_suite(region) and (config.polybench_gpu.sizes or platform.kind == "cpu")
                key = "polybench_gpu.sizes" if shared else f"platforms.{name}.sizes"
                study.sizes(name, region)
            if isinstance(platform, GpuPlatform) and platform.memory:
                key = f"platforms.{name}.memory"
                load_specification(platform.memory, layout.specifications)
        except HwsweepError as error:
            if str(error).startswith(str(layout.own_regions)):
                raise
            raise HwsweepError(f"{path}: {key}: {error}") from None
        study.read_builds(name)
        study.read_programs(name)
    return study


def not_yet_known(platform: str, programs: Sequence[str]) -> str:
    return (
        f"The regions of {', '.join(programs)} on platform {platform} are not yet known: the "
        "program or a size is new or has changed."
    )


def all_kernels(own_folder: Path) -> dict[str, Kernel]:
    paths = {f"{KERNELS.name}/{name}": path for name, path in yaml_files(KERNELS).items()}
    paths |= {f"{OWN_SUITE}/{name}": path for name, path in yaml_files(own_folder).items()}
    return {name: Kernel(name, path) for name, path in paths.items()}
