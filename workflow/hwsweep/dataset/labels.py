"""Speed-up, Pi and the best settings of each region and size."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hwsweep.dataset.significance import tied_with
from hwsweep.store.schema import PARAMETERS
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND
from hwsweep.study.objectives import PI, TIME, Objective

THREADS, AFFINITY, SCHEDULE, CHUNK = PARAMETERS
# An affinity or schedule that an imported file does not give.
UNKNOWN = "unknown"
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


def _usable(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["status"] == "ok") & rows["time_s"].notna()]


def _thread_rivals(grid: pd.DataFrame) -> pd.DataFrame:
    """Close and static; or each thread count's fastest setting, in a study that has neither."""
    plain = grid[SCHEDULE].isin(["static", OWN_SCHEDULE]) & (grid[CHUNK] == 0)
    baseline = grid[(grid[AFFINITY] == "close") & plain]
    if _usable(baseline).empty:
        ranked = grid.assign(failed=grid["status"] != "ok").sort_values(["failed", "time_s"])
        baseline = ranked.drop_duplicates(THREADS)
    return baseline.sort_values(THREADS)


def scaling(shard: pd.DataFrame) -> pd.DataFrame:
    """Time by thread count in one region and size. Speed-up and Pi are null without T(1)."""
    rows = _usable(_thread_rivals(shard[shard[AFFINITY] != UNBOUND]))
    serial = rows["time_s"][rows[THREADS] == 1].min()
    return rows.assign(
        threads=rows[THREADS],
        fastest_round_s=[each.min() for each in rows["round_times_s"]],
        slowest_round_s=[each.max() for each in rows["round_times_s"]],
        speedup=serial / rows["time_s"],
        pi=PI.cost(rows) / serial,
    )[SCALING_COLUMNS]


def _choose(
    rivals: pd.DataFrame, objective: Objective, level: float
) -> tuple[pd.Series, pd.DataFrame, bool]:
    """The best row, the rows tied with it, and whether a timed-out one might have won."""
    usable = _usable(rivals)
    costs = objective.cost(usable).to_numpy(np.float64)
    best = int(costs.argmin())
    rounds = [
        objective.cost_at(threads, times)
        for threads, times in zip(usable[THREADS], usable["round_times_s"], strict=True)
    ]
    # One that timed out took the cap at least, unless its other executions say less.
    late = rivals[rivals["status"] == "timeout"]
    bounds = objective.cost_at(late[THREADS], np.fmin(late["time_s"], late["timeout_s"]))
    capped = bool((bounds <= costs[best]).any())
    return usable.iloc[best], usable[tied_with(best, rounds, level)], capped


def label(
    shard: pd.DataFrame, objective: Objective, level: float, partial: bool = False
) -> Label | None:
    """The thread count first, then the fastest setting at that count. None if nothing ran."""
    grid = shard[shard[AFFINITY] != UNBOUND]
    if _usable(grid).empty:
        return None
    count, tied_counts, count_capped = _choose(_thread_rivals(grid), objective, level)
    settings = grid[grid[THREADS] == count[THREADS]].sort_values("time_s")
    best, tied, setting_capped = _choose(settings, TIME, level)
    default = _usable(shard[shard[AFFINITY] == UNBOUND])["time_s"].min()
    names = [setting_name(*each) for each in tied[PARAMETERS[1:]].itertuples(index=False)]
    return Label(
        **best[["platform", "region", "size", "working_set_bytes", "time_s"]].to_dict(),
        objective=objective.name,
        threads=best[THREADS],
        affinity=best[AFFINITY],
        schedule=best[SCHEDULE],
        chunk=best[CHUNK],
        default_time_s=default,
        gain_over_default=default / best["time_s"],
        tied_threads=" ".join(map(str, tied_counts[THREADS])),
        tied_settings="; ".join(names),
        rounds=len(best["round_times_s"]),
        capped=count_capped or setting_capped,
        failed_configurations=int((grid["status"] != "ok").sum()),
        partial=partial,
        disturbed=bool(shard["disturbed"].any()),
    )
