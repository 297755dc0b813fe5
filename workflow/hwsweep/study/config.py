"""The config's keys, defaults and limits. docs/config.md describes them for users."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    field_validator,
    model_validator,
)

from hwsweep.deferred import Deferred
from hwsweep.study.figures import Choice
from hwsweep.study.hardware import UNITS
from hwsweep.study.imports import Import
from hwsweep.study.peak import Peak
from hwsweep.study.sections import (
    Count,
    Items,
    Section,
    Whole,
    Word,
    Words,
    as_list,
    lower,
    matching,
)
from hwsweep.study.sizes import canonical_size, is_cache_size
from hwsweep.study.slurm import PlatformSlurm, StudySlurm
from hwsweep.study.suite import SUITE, Suite, in_suite

MAX_THREADS = 4096
MAX_REPETITIONS = 100_000
# Within these, `plan` takes seconds.
MAX_PLATFORMS = 100
MAX_CONFIGURATIONS = 100_000
# These two are summed over the CPU platforms.
MAX_SIZES = 2000
MAX_SIZED_CONFIGURATIONS = 2_000_000
# The kernel counts in ticks of 10 ms, so less other load than this may be its rounding.
QUIET_CPUS = 0.25
# With rounds further apart than this, something other than the region was timed.
ROUND_RATIO = 10.0
# The first parts of other regions' names.
_SUITES = ("stream", "polybench", "custom", "nas", "user", "gpu", "imported", SUITE)


def _as_bytes(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMG])i?)?B?", str(value), re.IGNORECASE)
    if not match:
        raise ValueError(f"'{value}' is not a cache size. Write one such as 32KiB or 16MiB")
    return round(float(match[1]) * (UNITS[f"{match[2].upper()}iB"] if match[2] else 1))


def _as_arguments(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return value
    words = shlex.split("" if value is None else str(value))
    for word in words:
        if re.fullmatch(r"[|&;]+|\d?[<>].*", word):
            raise ValueError(
                f"no shell runs this, so '{word}' would be an argument. Give input as `stdin:`, "
                "put the rest in a script, or write a list if it is meant as an argument"
            )
    return words


Bytes = Annotated[int, BeforeValidator(_as_bytes)]
Name = Annotated[
    str,
    matching(
        r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}",
        "A name becomes a folder: use up to 64 letters, digits, '.', '_' and '-'",
    ),
]
Arguments = Annotated[
    tuple[Annotated[str, StringConstraints(strip_whitespace=False, pattern=r"^[^\x00]*$")], ...],
    BeforeValidator(_as_arguments),
]
Module = Annotated[str, matching(r"[\w/.][\w/.+@:=~-]*", "Name a module, such as gcc/13.2")]
# By pattern of shards, a date or a node. One name alone serves all shards.
MeasurementChoice = Annotated[
    dict[str, Annotated[str, Field(min_length=1)]],
    BeforeValidator(lambda value: value if isinstance(value, dict) else {"*": value}),
]
Event = Annotated[str, matching(r"[!-+\--~]{1,200}", "An event's name has no spaces or commas")]


class OpenMP(Section):
    affinity: Word[Literal["close", "spread"]] = "close"
    schedule: Word[Literal["static", "dynamic", "guided"]] = "static"
    chunk: Annotated[Whole, Field(ge=0, lt=2**31)] = 0


class Repetitions(Section):
    max: Annotated[Count, Field(le=MAX_REPETITIONS)] = 100
    adaptive: bool = False
    # For the timed executions of one configuration, over all its groups.
    budget_s: Annotated[float, Field(ge=0.001, le=1e6)] | None = None


class DeclaredHardware(Section):
    """Lets `plan` work away from the platform. A node that differs refuses to measure."""

    cores: Annotated[Count, Field(le=MAX_THREADS)] | None = None
    sockets: Count | None = None
    l1: Bytes | None = None
    l2: Bytes | None = None
    l3: Bytes | None = None
    l3_total: Bytes | None = None
    counter_groups: Count | None = None

    def facts(self) -> dict[str, int]:
        return self.model_dump(exclude_none=True, exclude={"counter_groups"})


class Program(Section):
    command: Annotated[Arguments, Field(min_length=1)]
    # Each size's arguments, which follow the command's.
    sizes: Annotated[dict[Name, Arguments], Field(min_length=1)] = Field({"default": ()})
    # Without these two, the study's `rounds` and `timeout_s` apply.
    repetitions: Annotated[Count, Field(le=1000)] | None = None
    timeout_s: Annotated[float, Field(ge=0.001, le=1e6)] | None = None
    stdin: str | None = None
    # More files whose content could change a measurement.
    inputs: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if re.match(r"\w+=", self.command[0]):
            raise ValueError(f"no shell runs the command. Write `env {self.command[0]} ...`")
        for size in filter(is_cache_size, self.sizes):
            raise ValueError(f"the size {size} would pass for a known working set. Rename it")
        if len(set(self.sizes.values())) < len(self.sizes):
            raise ValueError("two sizes have the same arguments. Keep one")
        return self


def _as_program(value: Any) -> Any:
    return value if isinstance(value, dict | Program) else {"command": value}


class Platform(Section):
    kind: Word[Literal["cpu"]] = "cpu"
    regions: Annotated[tuple[str, ...], BeforeValidator(as_list)] = (
        "stream/*",
        "polybench/*",
        "custom/*",
    )
    programs: dict[Name, Annotated[Program, BeforeValidator(_as_program)]] = Field({})
    threads: Literal["all", "spaced", "few"] | tuple[int, ...] = "all"
    sizes: Items[Annotated[str, AfterValidator(canonical_size)]] = ("L1x0.5", "L2x1", "L3x1")
    openmp: Items[OpenMP] = (OpenMP(),)
    counters: Word[Literal["auto", "papi", "simulated", "none"]] = "auto"
    events: Items[Event] | None = None
    groups: Items[Items[Event]] | None = None
    compiler: Annotated[str, Field(min_length=1)] = "gcc"
    flags: Words[str] = ("-O2",)
    modules: Words[Module] = ()
    papi_prefix: str | None = None
    hardware: DeclaredHardware = DeclaredHardware()
    measurement: MeasurementChoice = Field({})
    frozen: bool = False
    slurm: PlatformSlurm = PlatformSlurm()

    @property
    def form(self) -> str:
        return "cpu"

    @property
    def cache_sizes(self) -> tuple[str, ...]:
        """None if all its regions have sizes of their own, as programs and computations do."""
        return () if all(map(in_suite, self.regions)) else self.sizes

    @model_validator(mode="before")
    @classmethod
    def _sizes_apply(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("sizes") and value.get("regions"):
            is_default = tuple(as_list(value["sizes"])) == cls.model_fields["sizes"].default
            if not is_default and all(in_suite(str(each)) for each in as_list(value["regions"])):
                raise ValueError(
                    f"`sizes` does not reach {SUITE}/*, whose sizes all platforms share. Write "
                    "`polybench_gpu: {sizes: [mini, small]}` at the top level instead"
                )
        return value

    @field_validator("threads", mode="before")
    @classmethod
    def _threads(cls, value: Any) -> Any:
        if lower(value) in ("all", "spaced", "few"):
            return lower(value)
        counts = [str(count).strip() for count in as_list(value)]
        valid = [int(count) for count in counts if re.fullmatch(r"\d{1,4}", count)]
        if not valid or len(valid) < len(counts) or min(valid) < 1 or max(valid) > MAX_THREADS:
            raise ValueError(
                f"should be all, few, spaced or a list of counts from 1 to {MAX_THREADS} such as "
                f"[1, 2, 4], not '{', '.join(counts)[:60]}'"
            )
        return tuple(sorted(set(valid)))

    @property
    def known_thread_counts(self) -> int:
        """At least, before the node is probed."""
        if isinstance(self.threads, tuple):
            return len(self.threads)
        return (self.hardware.cores or 1) if self.threads == "all" else 1

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if excess := self.excess_with(self.known_thread_counts):
            raise ValueError(excess)
        return self

    def excess_with(self, thread_counts: int) -> str | None:
        if (count := thread_counts * len(self.openmp)) <= MAX_CONFIGURATIONS:
            return None
        return (
            f"`threads` and `openmp` make {count:,} configurations; the limit is "
            f"{MAX_CONFIGURATIONS:,}. List fewer"
        )

    @model_validator(mode="after")
    def _has_regions(self) -> Self:
        if not (self.regions or self.programs):
            raise ValueError(
                "`regions` should have at least one entry, unless there are `programs`"
            )
        for name in self.programs:
            if name.lower() in _SUITES:
                raise ValueError(f"{name}/ names other regions. Call the program something else")
        return self

    @model_validator(mode="after")
    def _events_need_papi(self) -> Self:
        if self.events and self.groups:
            raise ValueError("give `events` (to be packed) or `groups` (as they are), not both")
        if (self.events or self.groups) and self.counters in ("simulated", "none"):
            raise ValueError("`events` and `groups` name PAPI events. Set `counters: papi`")
        return self


class Ktt(Section):
    # pyktt builds only for an older Python than hwsweep's.
    python: str | None = None
    # The folder with pyktt, unless that Python finds it by itself.
    path: str | None = None
    api: Word[Literal["cuda", "opencl"]] = "cuda"


class GpuPlatform(Section):
    kind: Word[Literal["gpu"]] = "gpu"
    backend: Word[Literal["cuda", "ktt", "opencl", "openmp"]] = "cuda"
    # For `backend: openmp`.
    compiler: Annotated[str, Field(min_length=1)] = "gcc"
    # A part of its name, or its number.
    device: Annotated[str, Field(min_length=1)] | None = None
    regions: Items[str] = ("gpu/*",)
    # As the kernels' declarations name them. None takes all.
    sizes: Items[Word[str]] | None = None
    search: Word[Literal["exhaustive", "random", "guided", "placement"]] = "exhaustive"
    budget: Count | None = None
    # Its memory specification, unless the device's name tells.
    memory: Annotated[str, Field(min_length=1)] | None = None
    counters: Word[Literal["auto", "cupti", "none"]] = "auto"
    # Metrics, and the lists named broad and short.
    events: Items[Event] = ("broad",)
    counter_repetitions: Annotated[Count, Field(le=1000)] = 1
    flags: Words[str] = ()
    modules: Words[Module] = ()
    ktt: Ktt = Ktt()
    measurement: MeasurementChoice = Field({})
    frozen: bool = False
    slurm: PlatformSlurm = PlatformSlurm()

    @property
    def api(self) -> str:
        return self.ktt.api if self.backend == "ktt" else self.backend

    @property
    def api_name(self) -> str:
        return {"cuda": "CUDA", "opencl": "OpenCL", "openmp": "OpenMP"}[self.api]

    @property
    def form(self) -> str:
        return "target" if self.backend == "openmp" else "kernel"

    @model_validator(mode="before")
    @classmethod
    def _default_regions(cls, value: Any) -> Any:
        if isinstance(value, dict) and lower(value.get("backend")) == "openmp":
            return value | {"regions": value.get("regions") or f"{SUITE}/*"}
        return value

    @property
    def has_counters(self) -> bool:
        return self.api == "cuda" and self.counters != "none"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.search == "exhaustive") != (self.budget is None):
            raise ValueError(
                "`budget` goes with `search: random`, `guided` or `placement`: give both"
            )
        if self.search == "placement" and not self.memory:
            raise ValueError("`search: placement` needs a specification, as in `memory: a100`")
        if self.counters == "cupti" and not self.has_counters:
            raise ValueError(f"{self.api_name} gives times only. Remove `counters`, or use CUDA")
        if self.compiler != "gcc" and self.backend != "openmp":
            raise ValueError("`compiler` is for `backend: openmp`. The others bring their own")
        if self.backend == "ktt" and not self.ktt.python:
            raise ValueError("`backend: ktt` needs `ktt: {python: PATH}`, which can import pyktt")
        return self


def _kind(value: Any) -> str:
    """In brackets, so that an error's place can be given without it."""
    kind = lower(value.get("kind")) if isinstance(value, dict) else getattr(value, "kind", None)
    return f"[{kind or 'cpu'}]"


AnyPlatform = Annotated[
    Annotated[Platform, Tag("[cpu]")] | Annotated[GpuPlatform, Tag("[gpu]")],
    Discriminator(
        _kind, custom_error_type="kind", custom_error_message="`kind` should be cpu or gpu"
    ),
]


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
    peak: dict[str, Peak] = Field(default_factory=dict)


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
    objective: Word[Literal["pi", "time"]] = "pi"
    significance: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    polybench_gpu: Suite = Suite()
    cleaning: Cleaning = Cleaning()
    models: Models = Models()
    figures: Annotated[
        dict[str, Annotated[Choice, BeforeValidator(lambda keys: keys or {})]],
        AfterValidator(lambda entries: _CHECK_FIGURES(entries) if entries else entries),
    ] = Field(default_factory=dict)
    slurm: StudySlurm = StudySlurm()

    def cpu(self, name: str) -> Platform:
        platform = self.platforms[name]
        assert isinstance(platform, Platform)
        return platform

    def gpu(self, name: str) -> GpuPlatform:
        platform = self.platforms[name]
        assert isinstance(platform, GpuPlatform)
        return platform

    def is_gpu(self, name: str) -> bool:
        return isinstance(self.platforms.get(name), GpuPlatform)

    def measurement_of(self, platform: str, names: Sequence[str]) -> str | None:
        """The last entry of its `measurement` that fits one of a shard's names."""
        entries = reversed(self.platforms[platform].measurement.items())
        return next(
            (name for key, name in entries if any(fnmatchcase(n, key) for n in names)), None
        )

    def platform_for_jobs(self, name: str) -> Platform | GpuPlatform:
        """Imports and the analyses across platforms have no `slurm:` of their own."""
        return self.platforms.get(name) or next(iter(self.platforms.values()), Platform())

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
        cpus = [each for each in self.platforms.values() if isinstance(each, Platform)]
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
    def _has_a_source(self) -> Self:
        if not (self.platforms or self.imports):
            raise ValueError(
                "`platforms` or `imports` is required, with at least one entry. "
                "`hwsweep init DIR` writes an example"
            )
        return self
