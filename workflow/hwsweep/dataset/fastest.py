"""Labels for parameters other than OpenMP's: the configuration that is best by its objective."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from hwsweep.dataset.calls import in_all_calls
from hwsweep.dataset.columns import Columns, by_shard
from hwsweep.dataset.costs import best_of, count_near_best, has_value, round_values, ties_of
from hwsweep.dataset.imported import CONFIGURATION, PARTIAL
from hwsweep.dataset.labels import AFFINITY, CHUNK, SCHEDULE, THREADS, UNKNOWN
from hwsweep.dataset.statistics import Floats
from hwsweep.store.schema import PARAM
from hwsweep.study.objectives import PI, TIME, Objective

FASTEST_COLUMNS = [
    *("platform", "region", "size", CONFIGURATION, "time_s", "executions", "gain_over_median"),
    *("configurations", "near_best", "failed_configurations", "tied", PARTIAL),
    *("objective", "objective_value"),
]
RANKS = PARAM + "ranks"
_COMPARED = {
    "objective": "str",
    **dict.fromkeys(("objective_value", "gain_over_median"), "float64"),
    **dict.fromkeys(("configurations", "near_best", "failed_configurations"), "int64"),
    "tied": "Int64",
}
_NOT_RECORDED = {AFFINITY: UNKNOWN, SCHEDULE: UNKNOWN, CHUNK: 0}
_OPENMP_NAMES = {
    THREADS: r"(omp)?(n|nb|nr|num|numberof)?threads|threadcount",
    AFFINITY: r"(omp)?(affinity|procbind)|binding",
    SCHEDULE: r"(omp)?schedule",
    CHUNK: r"chunk(size)?",
}


def openmp_name(column: str) -> str | None:
    """Ours for a column of threads, affinity, schedule or chunk, however it is spelt."""
    spelt = re.sub(r"[\W_]", "", column.removeprefix(PARAM).lower())
    return next((k for k, names in _OPENMP_NAMES.items() if re.fullmatch(names, spelt)), None)


def with_chunk_apart(rows: pd.DataFrame) -> pd.DataFrame:
    """A schedule that is written as OMP_SCHEDULE takes it, such as dynamic,8, in two columns."""
    if SCHEDULE not in rows or CHUNK in rows:
        return rows
    written = rows[SCHEDULE].astype("str")
    parts = written.str.lower().str.extract(r"^\s*([a-z:]+)\s*(?:,\s*(\d{1,9}))?\s*$")
    kinds, chunks = parts[0], parts[1].fillna("0")
    # Two spellings of one schedule were still measured apart, and so stay two settings.
    stay_apart = (kinds + "," + chunks).nunique() == written.nunique()
    if kinds.isna().any() or parts[1].isna().all() or not stay_apart:
        return rows
    return rows.assign(**{SCHEDULE: kinds, CHUNK: chunks.astype("int64")})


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
    whole = with_chunk_apart(region.drop(columns=given).assign(**found))
    whole = whole.assign(
        **{name: value for name, value in _NOT_RECORDED.items() if name not in whole}
    )
    numbers = whole[[THREADS, CHUNK]].apply(pd.to_numeric, errors="coerce").astype(float)
    if not ((numbers % 1 == 0).all(axis=None) and (numbers[THREADS] > 0).all()):
        return None
    return whole.assign(**numbers.astype("int64")).astype({AFFINITY: "str", SCHEDULE: "str"})


def fastest(
    configurations: pd.DataFrame, level: float, objectives: Mapping[str, Objective] | None = None
) -> pd.DataFrame:
    """One row for each region and size at which there was a choice. Time is the objective of the
    regions that are not among `objectives`."""
    found = {}
    choices = configurations[configurations.duplicated(["region", "size"], keep=False)]
    shards = dict(by_shard(in_all_calls(choices).assign(index=choices.index)))
    for (region, _), shard in sorted(shards.items()):
        objective = (objectives or {}).get(region, TIME)
        # The other regions' parameters may have made text of this one's numbers.
        shard.update(_cores(shard) if objective is PI else {})
        if (usable := has_value(objective, shard)).any():
            best = best_of(objective, rows := shard.take(usable))
            found[rows["index"][best]] = _compared(objective, rows, best, level) | {
                "configurations": len(usable),
                "failed_configurations": int((shard["status"] != "ok").sum()),
            }
    compared = pd.DataFrame(found.values(), list(found), _COMPARED).astype(_COMPARED)
    best_rows = configurations.loc[compared.index].join(compared)
    parameters = best_rows.filter(regex=f"^{PARAM}").dropna(axis=1, how="all").convert_dtypes()
    return best_rows[FASTEST_COLUMNS].join(parameters)


def _cores(shard: Columns) -> dict[str, Floats]:
    cores = {name: shard[name].astype(float) for name in (THREADS, RANKS) if name in shard}
    # In a table of several regions, those without MPI have no ranks.
    return cores | ({RANKS: np.nan_to_num(cores[RANKS], nan=1)} if RANKS in cores else {})


def _compared(objective: Objective, rows: Columns, best: int, level: float) -> dict[str, object]:
    values = np.asarray(objective.value(rows), np.float64)
    median, gain = np.median(values), np.nan
    if min(values[best], median) > 0:
        gain = values[best] / median if objective.is_max else median / values[best]
    is_tested = len(round_values(objective, rows.take(np.array([best])))[0]) > 1
    return {
        "objective": objective.name,
        "objective_value": values[best],
        "gain_over_median": gain,
        "near_best": count_near_best(objective, values, best),
        "tied": int(ties_of(objective, rows, best, level).sum()) - 1 if is_tested else None,
    }
