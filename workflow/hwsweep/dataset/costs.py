"""Configurations compared by an objective: the best, its ties, and costs that have ratios."""

import numpy as np
import pandas as pd

from hwsweep.dataset.columns import Columns
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.significance import tied_with
from hwsweep.dataset.statistics import Flags, Floats
from hwsweep.study.objectives import Objective

# Prefix of the columns that hold a metric's median in each round.
ROUNDS = "rounds."
# Relative. A meter's equal readings differ by less, once they have been subtracted and converted.
ROUNDING = 1e-9


def has_value(objective: Objective, rows: pd.DataFrame | Columns) -> Flags:
    """The configurations that can win."""
    return np.asarray((rows["status"] == "ok") & pd.notna(objective.value(rows)))


def with_value(objective: Objective, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[has_value(objective, rows)]


def best_of(objective: Objective, rows: pd.DataFrame | Columns) -> int:
    """Its position among rows `with_value`. Equal metrics go by cores, and then by time."""
    costs = np.asarray(objective.cost(rows), np.float64)
    if not objective.metric:
        return int(costs.argmin())
    cores = np.ones(len(costs))
    for name in {"param.threads", "param.ranks"} & {*rows}:
        cores *= pd.to_numeric(pd.Series(rows[name]), errors="coerce").to_numpy(float, na_value=1)
    is_worse = costs > costs.min() + ROUNDING * abs(costs.min())
    return int(np.lexsort((np.asarray(rows["time_s"], float), cores, is_worse))[0])


def round_values(objective: Objective, rows: pd.DataFrame | Columns) -> list[Floats]:
    """Of rows `with_value`. The objective's metric must be named as they name it."""
    if objective.metric:
        return list(rows[ROUNDS + objective.metric])
    given = {name: rows[name] for name in ("param.threads", "param.ranks") if name in rows}
    if "param.ranks" in given:
        given["param.ranks"] = np.where(pd.isna(rows["param.ranks"]), 1, rows["param.ranks"])
    return [
        objective.value({**dict(zip(given, cores, strict=True)), "time_s": times})
        for times, *cores in zip(rows["round_times_s"], *given.values(), strict=True)
    ]


def ties_of(objective: Objective, rows: pd.DataFrame | Columns, best: int, level: float) -> Flags:
    """Of rows `with_value`, those that are not significantly worse than the best, and itself."""
    return tied_with(best, round_values(objective, rows), level, objective.is_max)


def positive_costs(objective: Objective, values: Floats) -> Floats:
    """One sweep's values as costs above 0, for the Tuner, regrets and "within 5%". NaN stays NaN.

    Ratios say nothing of values that reach 0 or below. Those cost from 1 at the best to 2 at the
    worst, so that "within 5%" is within 5% of their range.
    """
    if not (values <= 0).any():
        return 1 / values if objective.is_max else values
    excess = np.nanmax(values) - values if objective.is_max else values - np.nanmin(values)
    return np.asarray(1 + excess / (np.nanmax(excess) or 1))


def count_near_best(objective: Objective, values: Floats, best: int) -> int:
    """The others that are, for where ties cannot be tested."""
    costs = positive_costs(objective, values)
    return int((costs <= NEAR_BEST * costs[best]).sum()) - 1
