"""Labels for parameters other than OpenMP's: the configuration with the least median time."""

import re

import pandas as pd

from hwsweep.dataset.imported import CONFIGURATION
from hwsweep.dataset.labels import AFFINITY, CHUNK, SCHEDULE, THREADS, UNKNOWN
from hwsweep.store.schema import PARAM

# Imported repetitions seldom come in independent rounds, so there is no test for ties.
NEAR_BEST = 1.05
FASTEST_COLUMNS = [
    *("platform", "region", "size", CONFIGURATION, "time_s", "executions", "gain_over_median"),
    *("configurations", "near_best", "failed_configurations"),
]
_NOT_RECORDED = {AFFINITY: UNKNOWN, SCHEDULE: UNKNOWN, CHUNK: 0}
_OPENMP_NAMES = {
    THREADS: r"(omp)?(n|num)?threads|threadcount",
    AFFINITY: r"(omp)?(affinity|procbind)|binding",
    SCHEDULE: r"(omp)?schedule",
    CHUNK: r"chunk(size)?",
}


def as_openmp(region: pd.DataFrame) -> pd.DataFrame | None:
    """Under our four parameters, if it has threads and varies only them and OpenMP's settings."""
    given = [name for name in region if name.startswith(PARAM)]
    found = {}
    for name in given:
        spelt = re.sub(r"[\W_]", "", name.removeprefix(PARAM).lower())
        ours = next((k for k, names in _OPENMP_NAMES.items() if re.fullmatch(names, spelt)), None)
        if ours and ours not in found:
            found[ours] = region[name]
        elif region[name].nunique() > 1:
            return None
    if THREADS not in found or not region.duplicated("size").any():
        return None
    whole = region.drop(columns=given).assign(**_NOT_RECORDED | found)
    numbers = whole[[THREADS, CHUNK]].apply(pd.to_numeric, errors="coerce")
    if not ((numbers % 1 == 0).all(axis=None) and (numbers[THREADS] > 0).all()):
        return None
    return whole.assign(**numbers.astype("int64")).astype({AFFINITY: "str", SCHEDULE: "str"})


def fastest(configurations: pd.DataFrame) -> pd.DataFrame:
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
    best = rows.loc[times.idxmin()]
    parameters = best.filter(regex=f"^{PARAM}").dropna(axis=1, how="all").convert_dtypes()
    return best[FASTEST_COLUMNS].join(parameters)
