"""What is measured: an OpenMP region, a region of a user's program, or a GPU kernel.

Every job that opens the study loads the subclasses, so they only describe. They name the code that
measures, and do not import it.
"""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from hwsweep.deferred import Deferred
from hwsweep.project.overrides import NO_OVERRIDES, Overrides
from hwsweep.regions.catalog import Region
from hwsweep.store.coverage import Coverage
from hwsweep.store.provenance import ActiveIdentity
from hwsweep.study.config import Config
from hwsweep.study.grid import Grid, Group, Shard
from hwsweep.study.hardware import Device, Hardware
from hwsweep.study.layout import Layout
from hwsweep.study.objectives import Objective


@dataclass(frozen=True)
class Target(ABC):
    """One region on one platform. Each of its sizes is a shard."""

    # Takes a `ShardCollector` for each shard that is measured together, and adds what they lack.
    measure: ClassVar[Deferred]
    # Whether its configurations are OpenMP's settings, which get labels and scaling curves.
    sweeps_openmp: ClassVar[bool] = False
    # Whether the user builds it, so that the platform's compiler and flags do not reach it.
    is_prebuilt: ClassVar[bool] = False
    # Whether the config's `warmup` and `rounds` say how it is measured.
    follows_rounds: ClassVar[bool] = True

    config: Config
    layout: Layout
    platform: str
    region: Region

    @abstractmethod
    def sizes(self) -> Sequence[str]: ...

    @abstractmethod
    def grid(
        self,
        size: str,
        hardware: Hardware | Device | None,
        groups: Sequence[Group],
        coverage: Coverage,
    ) -> Grid:
        """A search goes by the `coverage` so far. Before a probe, a device is unknown."""

    def pinned_grid(self, size: str, pin: ActiveIdentity, coverage: Coverage) -> Grid:
        grid = self.grid(size, pin.identity.hardware, pin.groups, coverage)
        return replace(grid, attempt=pin.attempt)

    def shard(self, size: str) -> Shard:
        return Shard(self.platform, self.region.name, size)

    def identity_at(self, size: str, pin: ActiveIdentity) -> ActiveIdentity:
        """The region's identity, with whatever this size adds to it."""
        return pin

    def overrides(self, size: str, pin: ActiveIdentity) -> Overrides:
        """The settings that its code was seen to override."""
        return NO_OVERRIDES

    def space_size(self, size: str, grid: Grid) -> int:
        """How many configurations there are, of which a search plans only some."""
        return grid.settings

    def measured_together(self, size: str) -> list[Shard]:
        """The shards that the same executions fill, in the same order for each of them.

        They have one job, which is named after the first.
        """
        return [self.shard(size)]

    def waits_for(self, size: str, pending: Container[Shard]) -> list[Shard]:
        """For a guided search: the `pending` shards whose jobs must end before its own begins."""
        return []

    @property
    def objective(self) -> Objective | None:
        """What its best configuration is best at, where that is not left to the study."""
        return None

    @property
    def nodes(self) -> int:
        """How many a job needs that measures it."""
        return 1

    @property
    def is_absent(self) -> bool:
        """Whether this machine lacks its code, so that any stored version may be the one meant."""
        return False
