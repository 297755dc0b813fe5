"""The cells that a study asks for: configuration × group × repetition, in shards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from hwsweep.errors import HwsweepError
from hwsweep.files import digest
from hwsweep.study.cpu import CpuPlatform

# A shard is compacted and summarised in memory.
MAX_SHARD_EXECUTIONS = 10_000_000
UNBOUND = "unbound"
# The schedule of a program's region: whichever its loops have.
OWN_SCHEDULE = "own"
CUPTI = "cupti"
UNTIMED_SOURCES = ("simulated", CUPTI)
# Whatever the time budget, since the test for ties needs two rounds.
LEAST_REPETITIONS = 2


class Shard(NamedTuple):
    platform: str
    region: str
    size: str

    def __str__(self) -> str:
        return "/".join(self)

    @property
    def names(self) -> tuple[str, ...]:
        """The ways in which a user may name it, alone or with others."""
        region = (self.region, f"{self.region}/{self.size}")
        return (*region, self.platform, *(f"{self.platform}/{each}" for each in region))

    @classmethod
    def parse(cls, name: str) -> "Shard":
        platform, _, rest = name.partition("/")
        region, _, size = rest.rpartition("/")
        return cls(platform, region, size)


class Configuration(NamedTuple):
    threads: int
    affinity: str
    schedule: str
    chunk: int

    @property
    def is_baseline(self) -> bool:
        """The setting under which thread counts are compared."""
        return self[1:] in (("close", "static", 0), ("close", OWN_SCHEDULE, 0))

    def __str__(self) -> str:
        return f"{self.threads} thread(s), {self.affinity}, {self.schedule},{self.chunk}"


# A configuration of any region: its parameters' values.
Values = tuple[Any, ...]


@cache
def configuration_type(parameters: tuple[str, ...]) -> Callable[[Iterable[Any]], Values]:
    """Makes configurations that know their parameters' names, as `_fields`."""
    if parameters == Configuration._fields:
        return Configuration._make

    class OwnConfiguration(tuple[Any, ...]):
        __slots__ = ()
        _fields = parameters

        def __lt__(self, other: Values) -> bool:
            try:
                return tuple.__lt__(self, other)
            except TypeError:
                # A program's parameter may have numbers and words among its values.
                return [(type(e) is str, e) for e in self] < [(type(e) is str, e) for e in other]

        def __str__(self) -> str:
            return ", ".join(f"{k}={v}" for k, v in zip(parameters, self, strict=True))

    return OwnConfiguration


class Group(NamedTuple):
    """Counters that are read in the same execution."""

    name: str
    source: str
    events: tuple[str, ...]

    @classmethod
    def of(cls, source: str, events: Sequence[str]) -> "Group":
        name = "+".join(sorted(events))
        # A GPU's list runs to kilobytes, and every exported row has its group's name.
        return cls(f"{CUPTI}-{digest(name)}" if source == CUPTI else name, source, tuple(events))

    @property
    def is_untimed(self) -> bool:
        """A simulator or a GPU's profiler distorts the time, so it gets a pass of its own."""
        return self.source in UNTIMED_SOURCES


TIME_ONLY = Group("time", "none", ())


@dataclass(frozen=True)
class Grid:
    """The cells of one shard."""

    # Of Configuration for an OpenMP region.
    configurations: tuple[Any, ...]
    groups: tuple[Group, ...]
    repetitions: int
    timeout_s: float
    default: Configuration | None = None
    untimed: Group | None = None
    untimed_repetitions: int = 0
    adaptive: bool = False
    # How many more configurations a search is to choose.
    unchosen: int = 0
    # A failure of an earlier attempt is tried again.
    attempt: int = 1
    budget_s: float | None = None

    def affordable(self, repetition_s: float) -> int:
        """The repetitions that the time budget allows, where one of every group takes so long."""
        count = int(self.budget_s / repetition_s) if self.budget_s else self.repetitions
        return min(max(count, LEAST_REPETITIONS), self.repetitions)

    def cells(self) -> Iterator[tuple[Any, Group, int]]:
        """Each configuration and group, with its number of repetitions."""
        for configuration in self.configurations:
            for group in self.groups:
                yield configuration, group, self.repetitions
            if self.untimed:
                yield configuration, self.untimed, self.untimed_repetitions
        if self.default:
            yield self.default, TIME_ONLY, self.repetitions

    @property
    def with_default(self) -> tuple[Any, ...]:
        """The configurations, and last the default."""
        return (*self.configurations, self.default) if self.default else self.configurations

    @property
    def settings(self) -> int:
        return len(self.configurations) + self.unchosen

    @property
    def executions(self) -> int:
        """S × T × OP × N."""
        return len(self.groups) * self.settings * self.repetitions

    @property
    def untimed_executions(self) -> int:
        return self.settings * self.untimed_repetitions if self.untimed else 0

    @property
    def unchosen_rows(self) -> int:
        return (self.executions + self.untimed_executions) * self.unchosen // self.settings

    @property
    def rows(self) -> int:
        """The executions, and beside them the default's and the untimed ones."""
        return self.executions + self.untimed_executions + (self.repetitions if self.default else 0)


def thread_counts(platform: CpuPlatform, cores: int) -> tuple[int, ...]:
    if isinstance(platform.threads, tuple):
        return platform.threads
    if platform.threads == "all":
        return tuple(range(1, cores + 1))
    if platform.threads == "spaced":
        steps = {step << power for power in range(cores.bit_length()) for step in (2, 3)}
        return tuple(sorted({1, cores, *(count for count in steps if count < cores)}))
    # Setting up PAPI takes time on every thread, so more would slow the demo on a large node.
    return tuple(count for count in (1, 2, 4, 8) if count <= cores)


def require_within_limit(name: str, executions: int, other_ways: str) -> None:
    if executions > MAX_SHARD_EXECUTIONS:
        raise HwsweepError(
            f"Platform {name} asks for {executions:,} executions per region and size; the limit "
            f"is {MAX_SHARD_EXECUTIONS:,}. Lower `repetitions`, {other_ways}."
        )
