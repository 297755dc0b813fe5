"""What a comparison finds. A field's name is its key in the JSON of `hwsweep compare`."""

from dataclasses import dataclass, field
from typing import Literal

# The chance that two like sides get any verdict but `same`.
LEVEL = 0.05
# By this share a whole sweep may differ from a like one, unseen by its rounds.
DRIFT = 0.03

Verdict = Literal["faster", "slower", "same"]
Interval = tuple[float, float]
GapKind = Literal[
    "failed_in_b", "failed_in_a", "failed_in_both", "only_in_a", "only_in_b", "doubtful"
]


@dataclass(frozen=True)
class Part:
    """One configuration, or all that have one value of a parameter."""

    name: str
    configurations: int
    ratio: float
    interval: Interval
    verdict: Verdict


@dataclass(frozen=True)
class Moved:
    """A counter or a metric, as its mean over the configurations that were compared."""

    name: str
    a: float
    b: float
    # None unless both are above 0.
    ratio: float | None
    simulated: bool


@dataclass(frozen=True)
class Origin:
    # In UTC.
    started: str
    node: str
    build: str

    def __str__(self) -> str:
        return f"{self.started} on {self.node}, build {self.build}"


@dataclass(frozen=True)
class Compared:
    """One region at one size."""

    region: str
    size: str
    # B's time over A's.
    ratio: float
    # None with one round.
    interval: Interval | None
    verdict: Verdict
    # As if this were the only comparison.
    uncorrected_interval: Interval | None
    # The pairs are A's and B's.
    time_s: tuple[float, float]
    rounds: tuple[int, int]
    # With these, times and counts are those of all the calls in a run.
    calls: tuple[float, float] | None
    configurations: int
    # False if a size of this name has other dimensions or arguments on each side.
    same_problem: bool
    # Those with a verdict that the whole hides or understates, the most certain first.
    parts: list[Part]
    moved: list[Moved]
    notes: list[str]
    # The slowest part that has no verdict only because there are many. Its interval is uncorrected.
    suspect: Part | None = None
    # Where the command compares several.
    platform: str | None = None
    # Which measurement each side is, unless it is imported.
    measured: tuple[Origin | None, Origin | None] = (None, None)


@dataclass(frozen=True)
class Gap:
    """Something that could not be compared."""

    region: str
    size: str
    kind: GapKind
    reason: str
    # None for all of that region and size.
    configurations: int | None = None
    platform: str | None = None


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    drift: float
    regions: list[Compared]
    gaps: list[Gap]
    notes: list[str] = field(default_factory=list)
