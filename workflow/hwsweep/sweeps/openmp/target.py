"""An OpenMP region as a target: threads and OpenMP's settings, at sizes of the caches."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hwsweep.deferred import Deferred
from hwsweep.errors import HwsweepError
from hwsweep.project.overrides import Overrides, observations
from hwsweep.project.targets import Target
from hwsweep.regions.computations import CpuComputation
from hwsweep.store.coverage import Coverage
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.study.config import Config
from hwsweep.study.grid import (
    TIME_ONLY,
    UNBOUND,
    Configuration,
    Grid,
    Group,
    require_within_limit,
    thread_counts,
)
from hwsweep.study.hardware import Device, Hardware


@dataclass(frozen=True)
class OpenMPTarget(Target):
    measure = Deferred("hwsweep.sweeps.openmp.collect:measure_region")
    sweeps_openmp = True

    # All sizes have the same grid, and a large one takes a while to make.
    _grids: dict[object, Grid] = field(default_factory=dict, init=False)

    def sizes(self) -> Sequence[str]:
        if isinstance(self.region, CpuComputation):
            return self.region.computation.sizes()
        return self.config.cpu(self.platform).sizes

    def grid(
        self,
        size: str,
        hardware: Hardware | Device | None,
        groups: Sequence[Group],
        coverage: Coverage,
    ) -> Grid:
        assert isinstance(hardware, Hardware)
        if (key := (hardware.cores, *groups)) not in self._grids:
            self._grids[key] = self._grid(hardware.cores, groups)
        return self._grids[key]

    def _grid(self, cores: int, groups: Sequence[Group]) -> Grid:
        return make_grid(self.config, self.platform, cores, groups)

    def overrides(self, size: str, pin: ActiveIdentity) -> Overrides:
        counts = thread_counts(self.config.cpu(self.platform), pin.identity.cpu.cores)
        known = observations(self.layout.store, self.platform, self.region.name, pin.identity)
        seen = [each for each in known if each.size == size]
        takes = {each.takes_schedule for each in seen} - {None}
        refusals = (each.refusal for each in seen if each.refusal and each.threads in counts)
        return Overrides(takes == {False}, next(refusals, None))


def make_grid(config: Config, name: str, cores: int, groups: Sequence[Group]) -> Grid:
    platform = config.cpu(name)
    threads = thread_counts(platform, cores)
    if excess := platform.excess_with(len(threads)):
        raise HwsweepError(f"Platform {name}: {excess}.")
    native = tuple(group for group in groups if group.source != "simulated") or (TIME_ONLY,)
    repetitions = config.repetitions.max
    executions = len(native) * len(threads) * len(platform.openmp) * repetitions
    require_within_limit(name, executions, "`threads` or `openmp`")
    return Grid(
        configurations=tuple(
            Configuration(count, setting.affinity, setting.schedule, setting.chunk)
            for count in threads
            for setting in platform.openmp
        ),
        groups=native,
        repetitions=repetitions,
        default=Configuration(cores, UNBOUND, "static", 0),
        untimed=next((group for group in groups if group.source == "simulated"), None),
        untimed_repetitions=min(config.simulated_repetitions, repetitions),
        adaptive=config.repetitions.adaptive,
        timeout_s=config.timeout_s,
        budget_s=config.repetitions.budget_s,
    )
