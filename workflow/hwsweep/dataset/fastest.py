"""Labels for parameters other than OpenMP's: the configuration with the least median time."""

import pandas as pd

from hwsweep.dataset.imported import CONFIGURATION
from hwsweep.dataset.labels import UNKNOWN
from hwsweep.store.schema import PARAM, PARAMETERS

# Imported repetitions seldom come in independent rounds, so there is no test for ties.
NEAR_BEST = 1.05
FASTEST_COLUMNS = [
    *("platform", "region", "size", CONFIGURATION, "time_s", "executions", "gain_over_median"),
    *("configurations", "near_best", "failed_configurations"),
]
_NOT_RECORDED = dict(zip(PARAMETERS[1:], (UNKNOWN, UNKNOWN, 0), strict=True))


def as_openmp(configurations: pd.DataFrame) -> pd.DataFrame | None:
    """With all four parameters, if it is a sweep of threads and at most of OpenMP's settings."""
    names = {name for name in configurations if name.startswith(PARAM)}
    if PARAMETERS[0] not in names or not names <= set(PARAMETERS):
        return None
    if len(names) == 1 and configurations[PARAMETERS[0]].nunique() == 1:
        return None
    whole = configurations.assign(**{k: v for k, v in _NOT_RECORDED.items() if k not in names})
    threads, affinity, schedule, chunk = (whole[name] for name in PARAMETERS)
    numbered = all(pd.api.types.is_integer_dtype(each) for each in (threads, chunk))
    named = all(pd.api.types.is_string_dtype(each) for each in (affinity, schedule))
    complete = whole[PARAMETERS].notna().all(axis=None)
    return whole if numbered and named and complete and (threads > 0).all() else None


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
