"""A region of a user's program as a target. One run of the program measures all its regions."""

from collections.abc import Sequence

from hwsweep.deferred import Deferred
from hwsweep.regions.programs import ProgramRegion
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.study.config import Config
from hwsweep.study.grid import (
    OWN_SCHEDULE,
    TIME_ONLY,
    UNBOUND,
    Configuration,
    Grid,
    Group,
    Shard,
    thread_counts,
)
from hwsweep.study.programs import Program
from hwsweep.sweeps.openmp.target import OpenMPTarget


class ProgramTarget(OpenMPTarget):
    measure = Deferred("hwsweep.sweeps.programs.collect:measure_program")
    is_prebuilt = True
    follows_rounds = False

    region: ProgramRegion

    def sizes(self) -> Sequence[str]:
        return self.region.sizes

    def _grid(self, cores: int, groups: Sequence[Group]) -> Grid:
        program = self.region.source.program
        return make_program_grid(self.config, self.platform, program, cores, groups)

    def identity_at(self, size: str, pin: ActiveIdentity) -> ActiveIdentity:
        """It also covers the size's arguments, and the files that it reads."""
        if size not in self.region.source.trials:
            return pin
        source = self.region.source_digest_at(size, pin.identity.region_source)
        identity = pin.identity.model_copy(update={"region_source": source})
        return pin.model_copy(update={"identity": identity})

    def measured_together(self, size: str) -> list[Shard]:
        regions = self.region.source.regions()
        return [Shard(self.platform, each.name, size) for each in regions if size in each.sizes]

    @property
    def is_absent(self) -> bool:
        return not self.region.source.is_here


def make_program_grid(
    config: Config, name: str, program: Program, cores: int, groups: Sequence[Group]
) -> Grid:
    """An execution is a whole run, and so a round of its own."""
    platform, repetitions = config.cpu(name), program.repetitions or config.rounds
    affinities = dict.fromkeys(setting.affinity for setting in platform.openmp)
    return Grid(
        configurations=tuple(
            Configuration(count, affinity, OWN_SCHEDULE, 0)
            for count in thread_counts(platform, cores)
            for affinity in affinities
        ),
        groups=tuple(group for group in groups if not group.is_untimed) or (TIME_ONLY,),
        repetitions=repetitions,
        default=Configuration(cores, UNBOUND, OWN_SCHEDULE, 0),
        untimed=next((group for group in groups if group.is_untimed), None),
        untimed_repetitions=min(config.simulated_repetitions, repetitions),
        timeout_s=program.timeout_s or config.timeout_s,
    )
