"""What a placement job finds."""

from typing import Literal

from hwsweep.analyses.cards import Card
from hwsweep.dataset.records import Attempt, Record
from hwsweep.placement.scores import MethodScore, ShapeRegrets


class Point(Record):
    shape: str
    placement: str
    measured_s: float
    predicted_s: float
    # By the model, among those of its shape.
    chosen: bool


class Comparison(Record):
    points: list[Point]
    # The number of timed configurations without a prediction.
    left_out: int
    # The pattern's parameters that the sweep does not record.
    defaults: str
    # These three need a shape that has a choice.
    best_fixed: str | None
    regrets: list[ShapeRegrets]
    scores: list[MethodScore]


class Space(Attempt[Comparison]):
    region: str
    size: str
    partial: bool


class Compared(Record):
    specification: str
    spaces: list[Space]


class Placements(Card[Compared]):
    job: Literal["placement"]
