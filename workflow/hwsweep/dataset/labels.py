"""Speed-up, Pi and the best settings of each region and size."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hwsweep.dataset.columns import Columns
from hwsweep.dataset.costs import ROUNDS, best_of, has_value, ties_of
from hwsweep.store.schema import PARAMETERS
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND
from hwsweep.study.objectives import PI, TIME, Objective

THREADS, AFFINITY, SCHEDULE, CHUNK = PARAMETERS
# An affinity or schedule that an imported file does not give.
UNKNOWN = "unknown"
# What a setting is where the user leaves it alone: unbound, and static without a chunk.
UNTOUCHED = ("false", "none", "unbound", "unset", "default", "static", "0")
SCALING_COLUMNS = [
    *("platform", "region", "size", "working_set_bytes", "threads", "time_s"),
    *("fastest_round_s", "slowest_round_s", "speedup", "pi"),
]


class Label(NamedTuple):
    """A row of labels.csv. The export's dictionary explains each column."""

    platform: str
    region: str
    size: str
    working_set_bytes: int
    objective: str
    objective_value: float
    threads: int
    affinity: str
    schedule: str
    chunk: int
    time_s: float
    default_time_s: float
    gain_over_default: float
    tied_threads: str
    tied_settings: str
    rounds: int
    capped: bool
    failed_configurations: int
    partial: bool
    disturbed: bool


def setting_name(affinity: str, schedule: str, chunk: int) -> str:
    name = " ".join(each for each in (affinity, schedule) if each != UNKNOWN) or "not recorded"
    return f"{name},{chunk}" if chunk else name


def _thread_rivals(grid: Columns) -> Columns:
    """Close and static; or each thread count's fastest setting, in a study that has neither."""
    plain = np.isin(grid[SCHEDULE], ["static", OWN_SCHEDULE]) & (grid[CHUNK] == 0)
    baseline = grid.take((grid[AFFINITY] == "close") & plain)
    if has_value(TIME, baseline).any():
        return baseline.sorted_by(baseline[THREADS])
    return grid.sorted_by(grid["status"] != "ok", grid["time_s"]).first_of_each(THREADS)


def scaling(shard: pd.DataFrame | Columns) -> Columns:
    """Time by thread count in one region and size. Speed-up and Pi are null without T(1)."""
    shard = Columns.of(shard)
    rows = _thread_rivals(shard.take(shard[AFFINITY] != UNBOUND))
    rows = rows.take(has_value(TIME, rows))
    serial = min(rows["time_s"][rows[THREADS] == 1], default=np.nan)
    return Columns(
        rows,
        threads=rows[THREADS],
        fastest_round_s=np.array([each.min() for each in rows["round_times_s"]]),
        slowest_round_s=np.array([each.max() for each in rows["round_times_s"]]),
        speedup=serial / rows["time_s"],
        pi=PI.cost(rows) / serial,
    )


def _choose(
    rivals: Columns, objective: Objective, level: float
) -> tuple[dict[str, Any], Columns, bool]:
    """The best row, the rows tied with it, and whether a timed-out one might have won."""
    usable = rivals.take(has_value(objective, rivals))
    best = best_of(objective, usable)
    # One that timed out took the cap at least, unless its other executions say less.
    late = rivals.take(rivals["status"] == "timeout")
    bounds = objective.cost(late | {"time_s": np.fmin(late["time_s"], late["timeout_s"])})
    capped = bool((bounds <= objective.cost(usable)[best]).any())
    return usable.row(best), usable.take(ties_of(objective, usable, best, level)), capped


def _best_settings(grid: Columns, objective: Objective) -> Columns:
    """Each thread count's."""
    usable = grid.take(has_value(objective, grid))
    return usable.sorted_by(objective.cost(usable)).first_of_each(THREADS)


def label(
    shard: pd.DataFrame | Columns, objective: Objective, level: float, partial: bool = False
) -> Label | None:
    """The thread count first, then the best setting at that count. None if nothing ran."""
    shard = Columns.of(shard)
    is_default = shard[AFFINITY] == UNBOUND
    grid = shard.take(~is_default)
    if not has_value(objective, grid).any():
        return None
    rivals = _best_settings(grid, objective) if objective.metric else _thread_rivals(grid)
    count, tied_counts, count_capped = _choose(rivals, objective, level)
    settings = grid.take(grid[THREADS] == count[THREADS])
    settings = settings.sorted_by(settings["time_s"])
    best, tied, setting_capped = _choose(settings, objective if objective.metric else TIME, level)
    # A time limit sets no bound to a metric.
    unbounded = bool(objective.metric) and bool((grid["status"] == "timeout").any())
    default = min(shard["time_s"][is_default & has_value(TIME, shard)], default=np.nan)
    names = map(setting_name, tied[AFFINITY], tied[SCHEDULE], tied[CHUNK])
    return Label(
        **{name: best[name] for name in ("platform", "region", "size", "working_set_bytes")},
        objective=objective.name,
        objective_value=objective.value(best),
        threads=best[THREADS],
        affinity=best[AFFINITY],
        schedule=best[SCHEDULE],
        chunk=best[CHUNK],
        time_s=best["time_s"],
        default_time_s=default,
        gain_over_default=default / best["time_s"],
        tied_threads=" ".join(map(str, tied_counts[THREADS])),
        tied_settings="; ".join(names),
        rounds=len(best[ROUNDS + objective.metric if objective.metric else "round_times_s"]),
        capped=count_capped or setting_capped or unbounded,
        failed_configurations=int((grid["status"] != "ok").sum()),
        partial=partial,
        disturbed=bool(shard["disturbed"].any()),
    )
