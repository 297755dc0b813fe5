"""A region's sweeps in a platform's dataset, as spaces to search and as history for others."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from hwsweep.dataset.calls import in_all_calls
from hwsweep.dataset.costs import positive_costs
from hwsweep.dataset.description import read_dataset
from hwsweep.dataset.fastest import as_openmp
from hwsweep.dataset.imported import PARTIAL
from hwsweep.dataset.labels import AFFINITY
from hwsweep.dataset.size_order import sizes_in_order
from hwsweep.dataset.statistics import Floats
from hwsweep.project.imports import find_platform, summary_folders
from hwsweep.project.study import Study
from hwsweep.store.schema import CALLS, METRIC, PARAM
from hwsweep.study.grid import UNBOUND
from hwsweep.study.objectives import Objective

_COLUMNS = (
    *("platform", "region", "size", "status", "time_s", "working_set_bytes"),
    *(CALLS, PARTIAL, METRIC),
)


@dataclass(frozen=True)
class Sweep:
    platform: str
    region: str
    size: str
    # Bytes, or else what the numbers in the size's name multiply to.
    extent: float
    configurations: pd.DataFrame
    # The objective's `positive_costs`, with NaN for failures.
    costs: Floats
    objective: Objective
    # A search chose what to measure, so the best may not be among these.
    partial: bool


def recorded_sweeps(
    study: Study, platform: str, region: str, objective: Objective | None = None
) -> list[Sweep]:
    """One for each size, from small to large. The objective is by default the region's own."""
    dataset = read_dataset(study.layout, platform)
    objective = objective or dataset.objective_of(region, study.config.objective)
    folder = study.layout.dataset(platform)
    if region in dataset.application_regions:
        # Beside other regions' parameters of the same name, its numbers may have become text.
        folder = summary_folders(study, platform)[region]
    if not (path := folder / "configurations.parquet").exists():
        return []
    names = [name for name in pq.read_schema(path).names if name.startswith((PARAM, *_COLUMNS))]
    if not any(name.startswith(PARAM) for name in names):
        return []
    rows = in_all_calls(pd.read_parquet(path, columns=names, filters=[("region", "==", region)]))
    # The table also has the other regions' parameters, whose gaps have made whole numbers floats.
    given = rows.filter(regex=f"^{re.escape(PARAM)}")
    parameters = given.dropna(axis=1, how="all").convert_dtypes()
    if parameters.empty:
        return []
    rows = rows.drop(columns=given.columns).join(parameters)
    if region in dataset.openmp_regions and (openmp := as_openmp(rows)) is not None:
        rows = openmp[openmp[AFFINITY] != UNBOUND]
    # One that worked but has no value is neither a result nor a failure.
    rows = rows[(rows["status"] != "ok") | objective.value(rows).notna()]
    return _by_size(rows, objective)


def other_code(study: Study, platform: str, other: str) -> list[str]:
    """A program is no such region: each platform has a build of its own."""
    unlike = read_dataset(study.layout, platform).regions_unlike(read_dataset(study.layout, other))
    prebuilt = find_platform(study, platform).prebuilt_regions()
    return [name for name in unlike if name not in prebuilt]


def _by_size(rows: pd.DataFrame, objective: Objective) -> list[Sweep]:
    values = objective.value(rows).where(rows["status"] == "ok").to_numpy(float)
    configurations = rows[[name for name in rows if name.startswith(PARAM)]]
    shards, sweeps = rows.groupby("size"), []
    working_sets = shards["working_set_bytes"].max()
    partial = set(rows.loc[rows[PARTIAL].eq(True), "size"]) if PARTIAL in rows else ()
    for size in sizes_in_order(rows):
        at, numbers = shards.indices[size], map(float, re.findall(r"\d+(?:\.\d+)?", size))
        sweeps.append(
            Sweep(
                platform=rows["platform"].iloc[0],
                region=rows["region"].iloc[0],
                size=size,
                extent=float(working_sets[size] or np.prod([n for n in numbers if n])),
                configurations=configurations.take(at),
                costs=positive_costs(objective, values[at]),
                objective=objective,
                partial=size in partial,
            )
        )
    return sweeps
