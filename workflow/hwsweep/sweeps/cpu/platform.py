"""A CPU platform's targets: OpenMP regions, and the regions of its programs."""

from collections.abc import Mapping
from pathlib import Path

from hwsweep.deferred import Deferred
from hwsweep.project.platforms import MeasuredPlatform, blamed_key
from hwsweep.project.suite import SIZES_KEY, computations
from hwsweep.project.targets import Target
from hwsweep.regions.catalog import Region, all_regions
from hwsweep.regions.computations import on_cpu
from hwsweep.regions.programs import ProgramRegion
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.suite import in_suite
from hwsweep.sweeps.openmp.target import OpenMPTarget
from hwsweep.sweeps.programs.choice import stored_programs
from hwsweep.sweeps.programs.grid import check_program
from hwsweep.sweeps.programs.target import OpenMPProgramTarget, ProgramTarget

_GRID_KEYS = {"threads", "sizes", "openmp", "events", "groups", "programs", "measurement"}


class MeasuredCpu(MeasuredPlatform):
    sweeper = Deferred("hwsweep.sweeps.cpu.sweeper:SWEEPER")
    may_sweep_openmp = True

    @property
    def collects_without_pandas(self) -> bool:
        return all(each.search != "guided" for each in self.keys.programs.values())

    @property
    def keys(self) -> CpuPlatform:
        return self.config.cpu(self.name)

    def known_regions(self) -> Mapping[str, Region]:
        suite = computations(self.config, self.config.gpus.values())
        regions = all_regions(self.layout.own_regions, self.keys.flags)
        return regions | {n: on_cpu(e) for n, e in suite.items()}

    def target(self, region: str) -> Target:
        found = self.regions[region]
        kind: type[Target] = OpenMPTarget
        if isinstance(found, ProgramRegion):
            is_apart = found.is_run or found.source.program.has_own_space
            kind = ProgramTarget if is_apart else OpenMPProgramTarget
        return kind(self.config, self.layout, self.name, found)

    def open(self, config_file: Path) -> None:
        super().open(config_file)
        for name, program in self.keys.programs.items() if not self.keys.frozen else ():
            with blamed_key(self.layout, config_file, f"platforms.{self.name}.programs.{name}"):
                check_program(self.keys, program)

    def swept_regions(self, configurations: int = 2) -> list[str]:
        # `all` and `few` are known only on the node.
        threads = configurations if isinstance(self.keys.threads, str) else len(self.keys.threads)
        return list(self.regions) if threads * len(self.keys.openmp) >= configurations else []

    def sizes_key(self, region: str) -> str:
        return SIZES_KEY if in_suite(region) else super().sizes_key(region)

    def grid_settings(self) -> object:
        keys = self.keys.model_dump(mode="json", include=_GRID_KEYS)
        of_programs = [self.config.rounds, self.config.seed, self.keys.slurm.nodes]
        return [keys, list(self.suite_sizes().values()), of_programs if self.programs else 0]

    def read_store(self) -> None:
        super().read_store()
        self.set_programs(stored_programs(self.config, self.layout, self.name))
