"""What an offload job finds."""

from typing import ClassVar, Literal

from pydantic import Field

from hwsweep.analyses.cards import Card, Heading, ModelInputs
from hwsweep.dataset.records import Record
from hwsweep.study.hardware import Device

WITH, WITHOUT = "with transfers", "without transfers"


class Decisions(Record):
    """Of whether to offload."""

    transfers: str
    method: str
    # None where offloading never pays.
    f1: float | None
    time_over_perfect: float
    seconds_lost: float
    predicts: ClassVar[bool] = False


class Forecasts(Decisions):
    """Of a method that predicts a speed-up, with the error's 95% interval."""

    error: float
    low: float
    high: float
    p90_error: float
    predicts = True


class Rates(Record):
    bytes_per_s: float
    operations_per_s: float


class Ceilings(Record):
    precision: str
    cpu: Rates
    gpu: Rates
    launch_s: float
    link_latency_s: float
    link_bytes_per_s: float


class Crossing(Record):
    """Of rising sides: the last at which the CPU wins, the next, and where they cross in between.

    The GPU has to win at every larger side, since one win among losses is no break-even.
    `also_wins_at` has such sides."""

    loses_at: int | None
    wins_from: int | None
    side: int | None
    also_wins_at: list[int]

    def __str__(self) -> str:
        earlier = ", ".join(map(str, self.also_wins_at))
        if self.side:
            crossing = f"about {self.side} ({self.loses_at} to {self.wins_from})"
            return crossing + f"; also wins at {earlier}" * bool(earlier)
        if self.wins_from:
            return f"{self.wins_from} or less"
        if earlier:
            return f"none: wins at {earlier} but loses at {self.loses_at}"
        return f"not by {self.loses_at}"


class BreakEven(Record):
    region: str
    precision: str
    with_transfers: Crossing = Field(alias=WITH)
    without_transfers: Crossing = Field(alias=WITHOUT)


class Speedup(Record):
    region: str
    size: str
    precision: str
    side: int
    bytes: int
    partial: bool
    disturbed: bool
    threads: int | float
    transfers: str
    speedup: float
    # The least and the most that the two sides' rounds would give.
    low: float
    high: float


class Prediction(Record):
    region: str
    size: str
    cpu_s: float
    fold: str
    transfers: str
    method: str
    measured: float
    predicted: float


class Gains(ModelInputs):
    # The method that advice comes from.
    answer: str
    has_model: bool
    held_out: str
    folds: int
    scores: list[Forecasts | Decisions]
    ceilings: list[Ceilings]
    break_even: list[BreakEven]
    measured: list[Speedup]
    predictions: list[Prediction]

    @property
    def answers_score(self) -> Forecasts | None:
        """With transfers. None if no computation could be held out."""
        forecasts = (each for each in self.scores if isinstance(each, Forecasts))
        return next((each for each in forecasts if each.method == self.answer), None)


class KernelTimes(Record):
    region: str
    size: str
    family: str
    threads: int | None
    cpu_s: float
    gpu_s: float
    # None where the GPU's platform does not give both ways.
    transfer_s: float | None
    partial: bool
    disturbed: bool


class KernelPrediction(Record):
    region: str
    size: str
    family: str
    method: str
    measured: float
    predicted: float


class KernelScore(Record):
    """Of the speed-up without transfers, with the error's 95% interval."""

    method: str
    error: float
    low: float
    high: float
    p90_error: float


class KernelGains(ModelInputs):
    """Of a pair with an imported platform. It judges no decision to offload."""

    # Why not, in sentences for the user.
    no_verdict: str
    # Which of bytes, operations and launches the CPU's platform gives for every case.
    work: list[str]
    # The method that advice comes from, and the one that each fold's training families chose.
    answer: str
    chosen: list[str]
    # The model's first. Empty if there is only one family.
    scores: list[KernelScore]
    # The 95% interval of the model's error over the plain forest's, on the same kernels.
    over_forest: tuple[float, float] | None
    measured: list[KernelTimes]
    predictions: list[KernelPrediction]

    @property
    def answers_score(self) -> KernelScore | None:
        return next(iter(self.scores), None)


class Pair(Card[Gains | KernelGains]):
    """Its heading is the CPU platform's."""

    job: Literal["offload"]
    gpu: str
    device: Device | None
    # The shards that have a time on only one of the two.
    unpaired: list[str]

    @property
    def of_suite(self) -> Gains | None:
        return self.outcome if isinstance(self.outcome, Gains) else None

    @property
    def of_import(self) -> KernelGains | None:
        return self.outcome if isinstance(self.outcome, KernelGains) else None


class Offloading(Heading):
    job: Literal["offload"]
    pairs: list[Pair]
