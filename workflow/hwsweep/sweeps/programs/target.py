"""A region of a user's program as a target. One run of the program measures all its regions."""

from collections.abc import Container, Sequence

from hwsweep.deferred import Deferred
from hwsweep.project.targets import Target
from hwsweep.regions.programs import RUN, ProgramRegion
from hwsweep.store.coverage import Coverage
from hwsweep.store.pins import read_pin
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.study.grid import Grid, Group, Shard
from hwsweep.study.hardware import Device, Hardware
from hwsweep.study.objectives import Objective
from hwsweep.study.programs import Program
from hwsweep.sweeps.programs.grid import ProgramGrids, objective_of


class ProgramTarget(Target):
    """The whole run, or a marked region of a program with a space of its own."""

    measure = Deferred("hwsweep.sweeps.programs.collect:measure_program")
    is_prebuilt = True
    follows_rounds = False

    region: ProgramRegion

    @property
    def program(self) -> Program:
        return self.region.source.program

    def sizes(self) -> Sequence[str]:
        return self.region.sizes

    def grids(self, hardware: Hardware | Device | None) -> ProgramGrids:
        assert isinstance(hardware, Hardware)
        return ProgramGrids(self.config, self.platform, self.region.source.name, hardware)

    def grid(
        self,
        size: str,
        hardware: Hardware | Device | None,
        groups: Sequence[Group],
        coverage: Coverage,
    ) -> Grid:
        return self.grids(hardware).grid(groups, coverage.tried, self.region.is_run)

    def space_size(self, size: str, grid: Grid) -> int:
        pin = self.program.budget and read_pin(self.layout.store, self.platform, self.region.name)
        return len(self.grids(pin.identity.hardware).candidates()) if pin else grid.settings

    def identity_at(self, size: str, pin: ActiveIdentity) -> ActiveIdentity:
        """It also covers the size's arguments, and the files that it reads."""
        if size not in self.region.source.trials:
            return pin
        source = self.region.source_digest_at(size, pin.identity.region_source)
        identity = pin.identity.model_copy(update={"region_source": source})
        return pin.model_copy(update={"identity": identity})

    def measured_together(self, size: str) -> list[Shard]:
        source = self.region.source
        reached = source.trials[size].calls if size in source.trials else {}
        return [
            Shard(self.platform, r.name, size) for r in source.regions() if r.short_name in reached
        ]

    def waits_for(self, size: str, pending: Container[Shard]) -> list[Shard]:
        """A guided search waits for its earlier sizes, and for other platforms' sweeps."""
        if self.program.search != "guided":
            return []
        name, sizes = self.region.source.name, list(self.program.sizes)
        guides = [
            Shard(self.platform, f"{name}/{RUN}", each) for each in sizes[: sizes.index(size)]
        ]
        for platform, keys in self.config.platforms.items():
            other: Program | None = getattr(keys, "programs", {}).get(name)
            if other and other.search != "guided":
                guides += [Shard(platform, f"{name}/{RUN}", each) for each in other.sizes]
        return [each for each in guides if each in pending]

    @property
    def objective(self) -> Objective | None:
        return objective_of(self.config, self.program) if self.region.is_run else None

    @property
    def nodes(self) -> int:
        return self.config.cpu(self.platform).slurm.nodes if self.program.has_ranks else 1

    @property
    def is_absent(self) -> bool:
        return not self.region.source.is_here


class OpenMPProgramTarget(ProgramTarget):
    """A parallel or marked region of a program that is swept as OpenMP regions are."""

    sweeps_openmp = True
