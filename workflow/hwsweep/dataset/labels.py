"""Speed-up, Pi and the best settings of each region and size."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hwsweep.dataset.costs import ROUNDS, best_of, ties_of, with_value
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
    usable = with_value(objective, rivals)
    best = best_of(objective, usable)
    # One that timed out took the cap at least, unless its other executions say less.
    late = rivals[rivals["status"] == "timeout"]
    bounds = objective.cost(late.assign(time_s=np.fmin(late["time_s"], late["timeout_s"])))
    capped = bool((bounds <= objective.cost(usable).iloc[best]).any())
    return usable.iloc[best], usable[ties_of(objective, usable, best, level)], capped


def _best_settings(grid: pd.DataFrame, objective: Objective) -> pd.DataFrame:
    """Each thread count's."""
    usable = with_value(objective, grid)
    ranked = usable.iloc[np.argsort(objective.cost(usable).to_numpy(), kind="stable")]
    return ranked.drop_duplicates(THREADS).sort_values(THREADS)


def label(
    shard: pd.DataFrame, objective: Objective, level: float, partial: bool = False
) -> Label | None:
    """The thread count first, then the best setting at that count. None if nothing ran."""
    grid = shard[shard[AFFINITY] != UNBOUND]
    if with_value(objective, grid).empty:
        return None
    rivals = _best_settings(grid, objective) if objective.metric else _thread_rivals(grid)
    count, tied_counts, count_capped = _choose(rivals, objective, level)
    settings = grid[grid[THREADS] == count[THREADS]].sort_values("time_s")
    best, tied, setting_capped = _choose(settings, objective if objective.metric else TIME, level)
    # A time limit sets no bound to a metric.
    unbounded = bool(objective.metric) and bool((grid["status"] == "timeout").any())
    default = _usable(shard[shard[AFFINITY] == UNBOUND])["time_s"].min()
    names = [setting_name(*each) for each in tied[PARAMETERS[1:]].itertuples(index=False)]
    return Label(
        **best[["platform", "region", "size", "working_set_bytes", "time_s"]].to_dict(),
        objective=objective.name,
        objective_value=objective.value(best),
        threads=best[THREADS],
        affinity=best[AFFINITY],
        schedule=best[SCHEDULE],
        chunk=best[CHUNK],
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
