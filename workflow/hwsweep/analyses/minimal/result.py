"""What a minimal job finds."""

from typing import Literal

from hwsweep.analyses.cards import Card, CounterSet, ModelInputs
from hwsweep.dataset.records import Record, T_co, Unavailable
from hwsweep.learn.results import Interval, Scores

# Scores a curve in place of a model that is too slow to train for every size.
STAND_IN = "stand-in forest"


class FoldSet(Record):
    held_out: str
    counters: list[str]


class CurvePoint(Record):
    counters: int
    score: float
    by_fold: list[float]


class FoldScores(Record):
    """The F1 or regret of `curve_model`, on the rows that each fold held out."""

    folds: list[FoldSet]
    curve: list[CurvePoint]
    all_counters: float
    # None in a card whose curve is a forest's and whose figure shows nothing else.
    curve_model: str | None = None

    @property
    def set_sizes(self) -> list[int]:
        return [len(fold.counters) for fold in self.folds]


class IdentifyingScores(FoldScores):
    chosen: float
    ensemble: Scores
    accuracy_interval: Interval


class ModelRegrets(Record):
    all_counters: float
    chosen: float


class TuningScores(FoldScores):
    regret_model: ModelRegrets
    best_fixed: float


class ChosenSet(CounterSet):
    features: list[str]
    out_of: int


class IdentifyingSet(ChosenSet):
    held_out_by: str
    strict: IdentifyingScores | Unavailable


class TuningSet(ChosenSet):
    strict: TuningScores | Unavailable


class StrictRegret(Record):
    advice: float
    fixed: float


class AdvisorInputs(ModelInputs):
    # By objective, if there are two or more families to hold out.
    strict_regret: dict[str, StrictRegret]


class MinimalCard(Card[T_co]):
    """The folders for tuning and for the advisor each have one too."""

    job: Literal["minimal"]
    tolerance: float
    n_counters: int | None


class MinimalSets(MinimalCard[IdentifyingSet]):
    # None without OpenMP regions or counters.
    tuning: TuningSet | Unavailable | None


class AdvisorCard(Card[AdvisorInputs]):
    """As its readers take it: advice does without the criteria that the sets were chosen by."""

    job: Literal["minimal"]
    tolerance: float | None = None
    n_counters: int | None = None
