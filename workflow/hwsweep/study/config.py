"""The config's keys, defaults and limits. docs/reference/config.md describes them for users."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from hwsweep.deferred import Deferred
from hwsweep.errors import suggestion
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.figures import Choice
from hwsweep.study.gpu import GpuPlatform
from hwsweep.study.imports import Import, Text
from hwsweep.study.kinds import PLATFORM_KINDS
from hwsweep.study.objective_setting import ObjectiveSetting
from hwsweep.study.objectives import PI, objective_named
from hwsweep.study.peak import Peak
from hwsweep.study.platform import Name, Platform
from hwsweep.study.sections import (
    Count,
    Items,
    Section,
    Whole,
    as_list,
    lower,
)
from hwsweep.study.slurm import StudySlurm
from hwsweep.study.suite import Suite

MAX_REPETITIONS = 100_000
# Within these, `plan` takes seconds.
MAX_PLATFORMS = 100
# These two are summed over the CPU platforms.
MAX_SIZES = 2000
MAX_SIZED_CONFIGURATIONS = 2_000_000
# The kernel counts in ticks of 10 ms, so less other load than this may be its rounding.
QUIET_CPUS = 0.25
# With rounds further apart than this, something other than the region was timed.
ROUND_RATIO = 10.0


class Repetitions(Section):
    max: Annotated[Count, Field(le=MAX_REPETITIONS)] = 100
    adaptive: bool = False
    # For the timed executions of one configuration, over all its groups.
    budget_s: Annotated[float, Field(ge=0.001, le=1e6)] | None = None


def _of_its_kind(value: Any) -> Any:
    kind = lower(value.get("kind")) if isinstance(value, dict) else getattr(value, "kind", None)
    if not (known := PLATFORM_KINDS.get(str(kind or "cpu"))):
        raise ValueError(f"`kind` should be {' or '.join(PLATFORM_KINDS)}")
    return known.keys.load().model_validate(value)


AnyPlatform = Annotated[SerializeAsAny[Platform], BeforeValidator(_of_its_kind)]


class Cleaning(Section):
    outlier_threshold: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 3.5
    max_ipc: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 10
    # Beyond these, an execution is disturbed. The first is in CPUs.
    max_other_load: Annotated[float, Field(gt=0, allow_inf_nan=False)] = QUIET_CPUS
    max_round_ratio: Annotated[float, Field(gt=1, allow_inf_nan=False)] = ROUND_RATIO


class Models(Section):
    max_rows: Annotated[Whole, Field(ge=100)] = 20_000
    cross_validation: bool = True
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.01
    n_counters: Count | None = None
    max_tries: Count = 200
    max_regions: Count = 8
    peak: dict[str, Peak] = Field(default_factory=dict)
    # By name, patterns of the regions that are held out together.
    families: dict[Text, Items[Text]] = Field(default_factory=dict)
    # By GPU platform, the CPU platforms to pair it with, where one of the two is imported.
    offload: dict[Text, Items[Text]] = Field(default_factory=dict)


# It can only refuse, so a new kind of figure need not rebuild every job that reads the config.
_CHECK_FIGURES = Deferred("hwsweep.publish.figure_kinds:checked")


class Config(Section):
    platforms: dict[Name, AnyPlatform] = Field(default_factory=dict)
    imports: Annotated[tuple[Import, ...], BeforeValidator(as_list)] = ()
    repetitions: Repetitions = Repetitions()
    warmup: Annotated[Whole, Field(ge=0, le=10_000)] = 3
    rounds: Annotated[Count, Field(le=1000)] = 5
    simulated_repetitions: Annotated[Count, Field(le=1000)] = 1
    timeout_s: Annotated[float, Field(ge=0.001, le=1e6)] = 60
    seed: Annotated[Whole, Field(ge=0, lt=2**31)] = 0
    objective: ObjectiveSetting = PI.name
    significance: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    polybench_gpu: Suite = Suite()
    cleaning: Cleaning = Cleaning()
    models: Models = Models()
    figures: Annotated[
        dict[str, Annotated[Choice, BeforeValidator(lambda keys: keys or {})]],
        AfterValidator(lambda entries: _CHECK_FIGURES(entries) if entries else entries),
    ] = Field(default_factory=dict)
    slurm: StudySlurm = StudySlurm()

    def cpu(self, name: str) -> CpuPlatform:
        platform = self.platforms[name]
        assert isinstance(platform, CpuPlatform)
        return platform

    def gpu(self, name: str) -> GpuPlatform:
        platform = self.platforms[name]
        assert isinstance(platform, GpuPlatform)
        return platform

    @property
    def gpus(self) -> dict[str, GpuPlatform]:
        return {n: each for n, each in self.platforms.items() if isinstance(each, GpuPlatform)}

    def measurement_of(self, platform: str, names: Sequence[str]) -> str | None:
        """The last entry of its `measurement` that fits one of a shard's names."""
        entries = reversed(self.platforms[platform].measurement.items())
        return next(
            (name for key, name in entries if any(fnmatchcase(n, key) for n in names)), None
        )

    def platform_for_jobs(self, name: str) -> Platform:
        """Imports and the analyses across platforms have no `slurm:` of their own."""
        return self.platforms.get(name) or next(iter(self.platforms.values()), CpuPlatform())

    def partition_for(self, name: str, takes_node: bool) -> str | None:
        own = None if takes_node else self.slurm.analysis.partition
        return own or self.platform_for_jobs(name).slurm.partition

    @field_validator("platforms", mode="before")
    @classmethod
    def _few_platforms(cls, value: Any) -> Any:
        if isinstance(value, dict) and len(value) > MAX_PLATFORMS:
            raise ValueError(f"there are {len(value):,}; the limit is {MAX_PLATFORMS}")
        return value

    @field_validator("repetitions", mode="before")
    @classmethod
    def _repetitions(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Repetitions) else {"max": value}

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        cpus = [each for each in self.platforms.values() if isinstance(each, CpuPlatform)]
        sizes = [len(e.sizes) + sum(len(p.sizes) for p in e.programs.values()) for e in cpus]
        sized = sum(len(e.sizes) * e.known_thread_counts * len(e.openmp) for e in cpus)
        for count, limit, what in (
            (sum(sizes), MAX_SIZES, "sizes"),
            (sized, MAX_SIZED_CONFIGURATIONS, "pairs of a size and a configuration"),
        ):
            if count > limit:
                raise ValueError(f"the platforms have {count:,} {what}; the limit is {limit:,}")
        return self

    @model_validator(mode="after")
    def _has_the_objective_s_metric(self) -> Self:
        """So that a misspelt one costs no measurement. An import's are known once it is read."""
        cpus = [each for each in self.platforms.values() if isinstance(each, CpuPlatform)]
        metrics = {name for e in cpus for p in e.programs.values() for name in p.metric_names}
        objective = objective_named(self.objective)
        if self.platforms and not self.imports and not objective.among(metrics):
            hint = suggestion(str(objective.metric), sorted(metrics)) if metrics else ""
            raise ValueError(
                f"the objective '{objective.metric}' is a metric of no program. "
                + (hint or "Only `programs` and `imports` have metrics")
            )
        return self

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.platforms or self.imports):
            raise ValueError(
                "`platforms` or `imports` is required, with at least one entry. "
                "`hwsweep init DIR` writes an example"
            )
        return self
