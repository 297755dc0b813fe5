"""What a search job finds."""

from typing import ClassVar

from pydantic import JsonValue

from hwsweep.dataset.records import Attempt, Record


class Run(Record):
    seed: int
    tries: int
    reached: bool


class Curve(Record):
    """The best so far over the true best. None stands for no working configuration yet."""

    tries: list[int]
    lower_quartile: list[float | None]
    median: list[float | None]
    upper_quartile: list[float | None]


class Method(Record):
    # The median over the seeds. If it is not reached, it is only a bound.
    tries: int
    reached: bool
    by_seed: list[Run]
    curve: Curve


class HistorySource(Record):
    platform: str
    # None for the region that is replayed.
    region: str | None = None
    size: str
    # The number of configurations that both have.
    shared: int


class FirstPick(Record):
    """A regret is None where every pick failed."""

    regret_top_1: float | None


class TopPicks(FirstPick):
    regret_top_5: float | None
    regret_top_10: float | None
    has_scores: ClassVar[bool] = False


class Agreement(TopPicks):
    """With scores for finding the fastest, which need some that are slower."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    roc_auc: float | None
    # None if the ranking puts them all level.
    spearman: float | None
    has_scores = True


class Rankings(Record):
    ranking: Agreement | TopPicks
    random: Agreement | TopPicks
    fixed: FirstPick | None = None


class HeldOut(Record):
    # Each parameter's value.
    first_pick: dict[str, JsonValue]
    fast: int
    methods: Rankings


class ReplayedSize(Record):
    size: str
    configurations: int
    failed: int
    near_best: int
    history: list[HistorySource]
    methods: dict[str, Method]
    # None without other platforms.
    held_out: HeldOut | None


class Replays(Record):
    objective: str
    seeds: int
    most_tries: int
    fast_share: float
    opentuner_installed: bool


class RegionSearch(Attempt[Replays]):
    region: str
    sizes_recorded: int
    sizes: list[ReplayedSize]
