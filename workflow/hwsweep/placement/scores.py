"""How good the model's choices are, among the placements timed under each launch shape."""

import numpy as np
import pandas as pd
from pydantic import Field

from hwsweep.dataset.records import Record

MODEL, FIXED, RANDOM, ALL_GLOBAL = METHODS = ("model", "best fixed", "random", "all global")


class ShapeRegrets(Record):
    shape: str
    model: float
    best_fixed: float = Field(alias=FIXED)
    random: float
    # Only if every shape has it.
    all_global: float | None = Field(None, alias=ALL_GLOBAL)


class MethodScore(Record):
    method: str
    mean: float
    median: float
    p90: float
    worst: float


def regrets(points: pd.DataFrame, all_global: str) -> tuple[pd.DataFrame, str | None]:
    """Times over the best, by method, for each shape that has a choice; and the best fixed one.

    `points` has shape, placement, measured_s and chosen. A shape that lacks a fixed placement
    takes all-global, and one that lacks that too takes any at random.
    """
    times = points.pivot(index="shape", columns="placement", values="measured_s")
    times = times[times.count(axis=1) > 1]
    if times.empty:
        return pd.DataFrame(columns=METHODS), None
    ratios = times.div(times.min(axis=1), axis=0)
    random = ratios.mean(axis=1)
    plain = ratios[all_global] if all_global in ratios else random * np.nan
    fixed = ratios.apply(lambda column: column.fillna(plain).fillna(random))
    best = str(fixed.mean().idxmin())
    chosen = points[points["chosen"]].set_index("shape")["measured_s"] / times.min(axis=1)
    found = {MODEL: chosen[ratios.index], FIXED: fixed[best], RANDOM: random, ALL_GLOBAL: plain}
    # A mean over some of the shapes would not compare with the others.
    return pd.DataFrame(found).dropna(axis=1), best


def summary(by_shape: pd.DataFrame) -> list[MethodScore]:
    return [
        MethodScore(
            method=method,
            mean=ratios.mean(),
            median=ratios.median(),
            p90=ratios.quantile(0.9),
            worst=ratios.max(),
        )
        for method, ratios in by_shape.items()
        if len(ratios)
    ]
