"""What an across job finds."""

from typing import Literal

from hwsweep.analyses.cards import Card
from hwsweep.dataset.records import Attempt
from hwsweep.learn.results import Evaluation


class Transfer(Attempt[Evaluation]):
    trained_on: list[str]
    counters: list[str]
    # Those that no other platform has, and those that are scored.
    unknown_regions: list[str]
    regions: list[str]


class HeldOutPlatform(Card[Transfer]):
    job: Literal["across"]
