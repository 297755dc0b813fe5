"""What an identify job finds."""

from typing import Literal

from hwsweep.analyses.cards import Card
from hwsweep.dataset.records import Record
from hwsweep.learn.results import Evaluation, ProtocolScores


class Protocols(Record):
    strict: ProtocolScores
    published: ProtocolScores

    @property
    def scored(self) -> dict[str, Evaluation]:
        return {name: each.done for name, each in self if each.done}


class Identified(Record):
    # How many there were, and how many were trained on.
    signatures: int
    rows: int
    regions: list[str]
    held_out_by: str
    # The regions that lie in a single fold.
    never_seen: list[str]
    protocols: Protocols
    # Each member's, in the saved model. A card of 0.1.0 has none.
    weights: dict[str, float] | None = None


class Identification(Card[Identified]):
    job: Literal["identify"]
    counters: list[str]
    features: list[str]
    # Regions, for want of signatures.
    left_out: list[str]
