"""What a tune job finds."""

from typing import Literal

from pydantic import Field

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
    family_of: dict[str, str] = Field(default_factory=dict)
    # No two imported regions were found to be related, which may be for want of telling names.
    each_alone: bool = False
    # The settings to try in turn, for whoever has no counters.
    fixed_order: list[dict[str, str]] = Field(default_factory=list)
    # The parameters that this baseline fixes. It is a mean over the others.
    all_cores: dict[str, str] = Field(default_factory=dict)
    # The share of the signatures for which the saved model leaves the best fixed setting.
    departs: float | None = None
    # Why nothing was learnt from counters, so that the advice is the best fixed setting.
    no_model: str | None = None

    @property
    def folds(self) -> list[tuple[str, str, list[str]]]:
        """Each fold's families, with their regions."""
        found: dict[tuple[str, str], list[str]] = {}
        for fold, regions in self.families.items():
            for region in regions:
                found.setdefault((fold, self.family_of.get(region, fold)), []).append(region)
        return [(*names, regions) for names, regions in found.items()]


class Tuning(Card[Tuned]):
    job: Literal["tune"]
    objective: str
