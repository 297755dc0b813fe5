"""A GPU platform's targets: kernels, and the computations of polybench-gpu."""

from collections.abc import Mapping
from pathlib import Path

from hwsweep.deferred import Deferred
from hwsweep.project.platforms import MeasuredPlatform, blamed_key
from hwsweep.project.suite import SIZES_KEY, computations
from hwsweep.regions.catalog import Region
from hwsweep.regions.kernels import all_kernels
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.hardware import Device
from hwsweep.study.suite import in_suite
from hwsweep.sweeps.kernels.target import KernelTarget

# It can only refuse, so a new GPU's specification need not rebuild every job.
_CHECK_MEMORY = Deferred("hwsweep.placement.specification:load_specification")
_GRID_KEYS = {"sizes", "events", "measurement", "search", "budget", "counter_repetitions"}


class MeasuredGpu(MeasuredPlatform):
    sweeper = Deferred("hwsweep.sweeps.kernels.sweeper:SWEEPER")
    hardware_type = Device

    @property
    def keys(self) -> GpuPlatform:
        return self.config.gpu(self.name)

    @property
    def search(self) -> str:
        return self.keys.search

    def swept_regions(self, configurations: int = 2) -> list[str]:
        return list(self.regions) if self.search == "exhaustive" else []

    def placed_regions(self) -> list[str]:
        return [name for name in self.regions if self.target(name).region.declaration.placed]

    def known_regions(self) -> Mapping[str, Region]:
        suite = computations(self.config, [self.keys], self.keys.form)
        return suite if self.keys.form == "target" else all_kernels(self.layout.own_regions) | suite

    def target(self, region: str) -> KernelTarget:
        return KernelTarget(self.config, self.layout, self.name, self.regions[region])

    def open(self, config_file: Path) -> None:
        super().open(config_file)
        if self.keys.memory:
            with blamed_key(self.layout, config_file, f"platforms.{self.name}.memory"):
                _CHECK_MEMORY(self.keys.memory, self.layout.specifications)

    def sizes_key(self, region: str) -> str:
        is_shared = in_suite(region) and self.config.polybench_gpu.sizes
        return SIZES_KEY if is_shared else super().sizes_key(region)

    def grid_settings(self) -> object:
        keys = self.keys.model_dump(mode="json", include=_GRID_KEYS)
        kernels = (self.target(name).region.declaration for name in self.regions)
        declared = [each.model_dump(mode="json") for each in kernels]
        return [keys, list(self.suite_sizes().values()), declared, self.config.seed]
