"""What `hwsweep plan` says of a platform. The fields are the keys of its JSON."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from hwsweep.project.study import Study
from hwsweep.project.survey import ShardState
from hwsweep.sweeps.estimate import Estimate


@dataclass(frozen=True)
class Adaptation:
    """The keys with which a study with a time budget fits this hardware and its cap."""

    sizes: list[str]
    budget_s: float
    timeout_s: float
    node_hours: float = 0
    # What that timeout is expected to lose.
    warning: str | None = None


@dataclass(frozen=True)
class KernelPlan:
    # At its largest: the configurations that are planned, and those that there are.
    configurations: int
    space: int
    sizes: list[str]
    executions: int
    counter_executions: int


@dataclass(frozen=True)
class ProgramPlan:
    # Whether its regions are.
    known: bool
    regions: list[str]
    sizes: list[str]
    runs: int
    # Those that are planned, and those that there are.
    configurations: int
    space: int


@dataclass(kw_only=True)
class PlatformPlan(ABC):
    """Each kind gives the factors of its grid, and says them in its own way."""

    hardware: str
    counter_source: str = "none"
    S: int = 1
    T: int = 1
    P: int
    OP: int
    N: int
    adaptive: bool = False
    frozen: bool = False
    executions_per_region: int
    default_executions_per_region: int = 0
    simulated_executions_per_region: int = 0
    regions: list[str]
    jobs: int = 0
    stored: int = 0
    missing: int = 0
    failed_configurations: int = 0
    node_hours: float = 0
    disk_bytes: int = 0
    # Whether those hours hold `regions_without_times`, or lack a program that has not run yet.
    rough: bool = False
    # In node-hours.
    dearest_regions: dict[str, float] = field(default_factory=dict)
    dearest_sizes: dict[str, float] = field(default_factory=dict)
    regions_without_times: list[str] = field(default_factory=list)
    size_faults: list[str] = field(default_factory=list)
    fitting_sizes: list[str] = field(default_factory=list)
    adaptation: Adaptation | None = None
    warnings: list[str] = field(default_factory=list)
    kind: str
    kernels: dict[str, KernelPlan] = field(default_factory=dict)
    search: str = "exhaustive"
    programs: dict[str, ProgramPlan] = field(default_factory=dict)
    # On a CPU, the sizes of each region of polybench-gpu.
    computations: dict[str, list[str]] = field(default_factory=dict)

    @abstractmethod
    def grid_lines(self) -> Iterator[tuple[str, str]]:
        """For a terminal, each with its heading."""

    def note_progress(self, study: Study, shards: Sequence[ShardState], frozen: bool) -> None:
        self.frozen = frozen
        self.jobs = 0 if frozen else len(study.measure_jobs(e.shard for e in shards if e.missing))
        self.stored = sum(shard.stored for shard in shards)
        self.missing = sum(shard.missing for shard in shards)
        self.failed_configurations = sum(len(shard.failures) for shard in shards)

    def note_cost(self, cost: Estimate) -> None:
        self.node_hours, self.disk_bytes = cost.node_hours, cost.disk_bytes
        self.regions_without_times = cost.regions_without_times
        self.rough = bool(cost.regions_without_times)
        self.dearest_regions = cost.dearest(lambda shard: shard.region)
        self.dearest_sizes = cost.dearest(lambda shard: shard.size)
        if timeouts := cost.timeouts():
            self.warnings.append(timeouts)
