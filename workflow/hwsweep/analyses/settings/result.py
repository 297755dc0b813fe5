"""What a settings job finds."""

from typing import Literal

from hwsweep.analyses.cards import Card, TrainedOnSweeps
from hwsweep.dataset.records import Record, Unavailable
from hwsweep.learn.results import Judgement


class Protocols(Record):
    # An OpenMP region's is in its platform's tune job.
    strict: Judgement | None = None
    published: Judgement | Unavailable


class Classified(TrainedOnSweeps):
    protocols: Protocols


class RegionSettings(Card[Classified]):
    job: Literal["settings"]
    region: str
    openmp: bool
