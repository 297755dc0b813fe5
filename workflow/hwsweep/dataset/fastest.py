"""Labels for parameters other than OpenMP's: the configuration with the least median time."""

import re

import numpy as np
import pandas as pd

from hwsweep.dataset.imported import CONFIGURATION, PARTIAL
from hwsweep.dataset.labels import AFFINITY, CHUNK, SCHEDULE, THREADS, UNKNOWN
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.significance import tied_with
from hwsweep.store.schema import PARAM

FASTEST_COLUMNS = [
    *("platform", "region", "size", CONFIGURATION, "time_s", "executions", "gain_over_median"),
    *("configurations", "near_best", "failed_configurations", "tied", PARTIAL),
]
_NOT_RECORDED = {AFFINITY: UNKNOWN, SCHEDULE: UNKNOWN, CHUNK: 0}
_OPENMP_NAMES = {
    THREADS: r"(omp)?(n|num)?threads|threadcount",
    AFFINITY: r"(omp)?(affinity|procbind)|binding",
    SCHEDULE: r"(omp)?schedule",
    CHUNK: r"chunk(size)?",
}


def openmp_name(column: str) -> str | None:
    """Ours for a column of threads, affinity, schedule or chunk, however it is spelt."""
    spelt = re.sub(r"[\W_]", "", column.removeprefix(PARAM).lower())
    return next((k for k, names in _OPENMP_NAMES.items() if re.fullmatch(names, spelt)), None)


def as_openmp(region: pd.DataFrame) -> pd.DataFrame | None:
    """Under our four parameters, if it has threads and varies only them and OpenMP's settings."""
    given = [name for name in region if name.startswith(PARAM)]
    found = {}
    for name in given:
        ours = openmp_name(name)
        if ours and ours not in found:
            found[ours] = region[name]
        elif region[name].nunique() > 1:
            return None
    if THREADS not in found or not region.duplicated("size").any():
        return None
    whole = region.drop(columns=given).assign(**_NOT_RECORDED | found)
    numbers = whole[[THREADS, CHUNK]].apply(pd.to_numeric, errors="coerce").astype(float)
    if not ((numbers % 1 == 0).all(axis=None) and (numbers[THREADS] > 0).all()):
        return None
    return whole.assign(**numbers.astype("int64")).astype({AFFINITY: "str", SCHEDULE: "str"})


def fastest(configurations: pd.DataFrame, level: float) -> pd.DataFrame:
    """One row for each region and size at which there was a choice."""
    keys = ["region", "size"]
    shards = configurations.assign(failed=configurations["status"] != "ok").groupby(keys)
    rows = configurations.assign(
        configurations=shards["status"].transform("size"),
        failed_configurations=shards["failed"].transform("sum"),
    )
    rows = rows[(rows["status"] == "ok") & rows["time_s"].notna() & (rows["configurations"] > 1)]
    times = rows.groupby(keys)["time_s"]
    near = rows["time_s"] <= NEAR_BEST * times.transform("min")
    rows = rows.assign(
        gain_over_median=times.transform("median") / rows["time_s"],
        near_best=near.groupby([rows[key] for key in keys]).transform("sum") - 1,
    )
    tied = [_others_tied(shard, level) for _, shard in rows.groupby(keys)]
    best = rows.loc[times.idxmin()].assign(tied=pd.array(tied, "Int64"))
    parameters = best.filter(regex=f"^{PARAM}").dropna(axis=1, how="all").convert_dtypes()
    return best[FASTEST_COLUMNS].join(parameters)


def _others_tied(shard: pd.DataFrame, level: float) -> int | None:
    best, rounds = int(shard["time_s"].argmin()), list(shard["round_times_s"])
    return int(np.sum(tied_with(best, rounds, level))) - 1 if len(rounds[best]) > 1 else None
