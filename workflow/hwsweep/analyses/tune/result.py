"""What a tune job finds."""

from typing import Literal

from hwsweep.analyses.cards import Card, TrainedOnSweeps
from hwsweep.dataset.records import Record, Unavailable
from hwsweep.learn.results import Judgement, PooledJudgement


class Protocols(Record):
    strict: Judgement | Unavailable
    validation: Judgement | Unavailable
    published: Judgement | Unavailable

    @property
    def scored(self) -> dict[str, Judgement]:
        return {name: each for name, each in self if isinstance(each, Judgement)}


class Tuned(TrainedOnSweeps):
    regions: list[str]
    # The regions of each fold.
    families: dict[str, list[str]]
    # Each parameter's value.
    best_fixed: dict[str, str]
    published_classifiers: PooledJudgement | Unavailable
    protocols: Protocols


class Tuning(Card[Tuned]):
    job: Literal["tune"]
    objective: str
