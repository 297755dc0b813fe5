"""What `hwsweep plan` says of a platform. The fields are the keys of its JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hwsweep.project.survey import ShardState
from hwsweep.sweeps.costs.estimate import Estimate


@dataclass(frozen=True)
class Adaptation:
    """The keys with which a study with a time budget fits this hardware and its cap."""

    sizes: list[str]
    budget_s: float
    timeout_s: float
    node_hours: float = 0
    # What that timeout is expected to lose.
    warning: str | None = None


@dataclass
class PlatformPlan:
    hardware: str
    counter_source: str
    S: int
    T: int
    P: int
    OP: int
    N: int
    adaptive: bool
    frozen: bool
    executions_per_region: int
    default_executions_per_region: int
    simulated_executions_per_region: int
    regions: list[str]
    jobs: int
    stored: int
    missing: int
    failed_configurations: int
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
    kind: str = "cpu"
    # On a GPU: by kernel, the configurations that are planned and that there are, and its sizes.
    kernels: dict[str, dict[str, Any]] = field(default_factory=dict)
    search: str = "exhaustive"
    # By program: whether its regions are `known`, those `regions`, its `sizes`, and its `runs`.
    programs: dict[str, dict[str, Any]] = field(default_factory=dict)
    # On a CPU, the sizes of each region of polybench-gpu.
    computations: dict[str, list[str]] = field(default_factory=dict)

    def note(self, cost: Estimate) -> None:
        self.node_hours, self.disk_bytes = cost.node_hours, cost.disk_bytes
        self.regions_without_times = cost.regions_without_times
        self.rough = bool(cost.regions_without_times)
        self.dearest_regions = cost.dearest(lambda shard: shard.region)
        self.dearest_sizes = cost.dearest(lambda shard: shard.size)
        if timeouts := cost.timeouts():
            self.warnings.append(timeouts)


def progress(shards: Sequence[ShardState], frozen: bool) -> dict[str, Any]:
    return {
        "frozen": frozen,
        "jobs": 0 if frozen else sum(shard.missing > 0 for shard in shards),
        "stored": sum(shard.stored for shard in shards),
        "missing": sum(shard.missing for shard in shards),
        "failed_configurations": sum(len(shard.failures) for shard in shards),
    }
