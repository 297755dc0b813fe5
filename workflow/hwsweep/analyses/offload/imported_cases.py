"""Pairing two platforms by their regions' and sizes' names, where one of them is imported."""

from pathlib import Path

import numpy as np
import pandas as pd

from hwsweep.analyses.families import region_families
from hwsweep.dataset.description import read_dataset
from hwsweep.dataset.fastest import openmp_name
from hwsweep.dataset.imported import PARTIAL
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.signatures import INSTRUCTIONS
from hwsweep.project.imports import summary_folders
from hwsweep.project.study import Study
from hwsweep.store.schema import BYTES, METRIC, OPERATIONS, PARAM, TRANSFERS, WORK

_SHARD = ["region", "size"]
_FLAGS = (PARTIAL, "disturbed")
# Tables round their numbers.
_SAME_WORK = 0.01


def imported_cases(
    study: Study, cpu: str, gpu: str, counters: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each region and size, of each side's fastest configuration; and the shards that
    lack a partner. Of the GPU, a row has only its time and its transfers'."""
    on_cpu, on_gpu = _fastest(study, cpu, counters), _fastest(study, gpu, [])
    both = on_cpu.merge(on_gpu, on=_SHARD, suffixes=("", "_gpu"))
    both = both[~_differ(both)].sort_values(_SHARD, ignore_index=True)
    shards = {*on_cpu[_SHARD].itertuples(index=False), *on_gpu[_SHARD].itertuples(index=False)}
    unpaired = shards - set(both[_SHARD].itertuples(index=False))
    cases = both[[*_SHARD, THREADS, INSTRUCTIONS, *WORK, *counters]].assign(
        family=both["region"].map(region_families(study, cpu)),
        cpu_s=both["time_s"],
        gpu_s=both["time_s_gpu"],
        transfer_s=both["transfer_s_gpu"],
        **{name: both[name].eq(True) | both[f"{name}_gpu"].eq(True) for name in _FLAGS},
    )
    # Regions that have no case at all come first, since the page cuts a long list short.
    paired = set(both["region"])
    ordered = sorted(unpaired, key=lambda each: (each[0] in paired, each))
    return cases, [" ".join(each).strip() for each in ordered]


def work_of(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """From the metrics of those names. NaN where there is none."""
    given = {name.lower(): values for name, values in rows.items()}
    absent = pd.Series(np.nan, rows.index)
    return {name: given.get(METRIC + name, absent).where(lambda n: n >= 0) for name in WORK}


def _fastest(study: Study, platform: str, counters: list[str]) -> pd.DataFrame:
    columns = [*_SHARD, "time_s", "transfer_s", "dimensions", THREADS, INSTRUCTIONS]
    columns += [*_FLAGS, *WORK, *counters]
    regions = [
        _fastest_of_region(folder, counters).assign(region=region).reindex(columns=columns)
        for region, folder in summary_folders(study, platform).items()
        if (folder / "configurations.parquet").exists()
    ]
    if not (regions := [each for each in regions if len(each)]):
        return pd.DataFrame(columns=columns)
    rows = pd.concat(regions, ignore_index=True)
    unfinished = {(e.region, e.size) for e in read_dataset(study.layout, platform).incomplete}
    is_unfinished = pd.MultiIndex.from_frame(rows[_SHARD]).isin(unfinished)
    return rows.assign(**{PARTIAL: rows[PARTIAL].eq(True) | is_unfinished})


def _fastest_of_region(folder: Path, counters: list[str]) -> pd.DataFrame:
    rows = pd.read_parquet(folder / "configurations.parquet")
    if rows.empty:
        return rows
    rows = rows[rows["status"] == "ok"].sort_values("time_s", kind="stable")
    best = rows[rows["time_s"] > 0].drop_duplicates("size")
    parameters = [name for name in rows if name.startswith(PARAM)]
    threads = next((best[name] for name in parameters if openmp_name(name) == THREADS), np.nan)
    # One way alone is not the whole transfer.
    each_way = rows.reindex(columns=list(TRANSFERS)).groupby(rows["size"]).median()
    best = best.reindex(columns=["size", "time_s", "dimensions", *_FLAGS]).assign(
        transfer_s=best["size"].map(each_way.sum(axis=1, skipna=False)),
        **{THREADS: pd.to_numeric(threads, errors="coerce")},
        **work_of(best),
    )
    if not (counters and len(signatures := pd.read_parquet(folder / "signatures.parquet"))):
        return best
    # Of the fastest configuration that was counted.
    keys, wanted = ["size", *parameters], [INSTRUCTIONS, *counters]
    medians = signatures.reindex(columns=keys + wanted).groupby(keys).median().astype(float)
    counted = rows[keys].merge(medians.reset_index()).drop_duplicates("size")
    return best.merge(counted[["size", *wanted]], how="left")


def _differ(both: pd.DataFrame) -> pd.Series:
    """Where the two sides show that a size's name means different problems."""
    ours, theirs = (both[name].fillna("") for name in ("dimensions", "dimensions_gpu"))
    differ = (ours != theirs) & (ours != "") & (theirs != "")
    for name in (BYTES, OPERATIONS):
        differ |= (both[name] - both[f"{name}_gpu"]).abs() > _SAME_WORK * both[name]
    return differ.astype(bool)
