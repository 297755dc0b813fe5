"""Pairing a CPU's measurements of the suite with a GPU's."""

import pandas as pd

from hwsweep.analyses.offload import shared_computations
from hwsweep.dataset.imported import PARTIAL
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.signatures import INSTRUCTIONS
from hwsweep.project.study import Study
from hwsweep.regions.computations import Computation
from hwsweep.store.schema import PARAMETERS, TRANSFERS
from hwsweep.study.suite import precision_of

_SHARD = ["region", "size"]


def paired_cases(
    study: Study, cpu: str, gpu: str, counters: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each computation, size and CPU thread count; and the shards that lack a partner."""
    regions = shared_computations(study, cpu, gpu)
    on_cpu, on_gpu = (_timed(study, name, regions) for name in (cpu, gpu))
    wanted = {(r, size) for r in regions for name in (cpu, gpu) for size in study.sizes(name, r)}
    cases = pd.DataFrame(columns=_SHARD)
    if len(on_cpu) and len(on_gpu):
        cases = _fastest(on_cpu, [*_SHARD, THREADS], "cpu").merge(
            _on_device(on_gpu), on=_SHARD, suffixes=("_cpu", "_gpu")
        )
    unpaired = sorted(map(" ".join, wanted - set(cases[_SHARD].itertuples(index=False))))
    if cases.empty:
        return cases, unpaired
    described = [_described(study.computation(gpu, r), size) for r, size in cases[_SHARD].values]
    cases = cases.join(pd.DataFrame(described)).merge(
        _signatures(study, cpu, on_cpu, cases, counters), how="left"
    )
    flags = {
        name: cases.pop(f"{name}_cpu") | cases.pop(f"{name}_gpu") for name in (PARTIAL, "disturbed")
    }
    is_fastest = cases.index.isin(cases.groupby(_SHARD)["cpu_s"].idxmin())
    return cases.assign(**flags, is_fastest=is_fastest), unpaired


def _timed(study: Study, platform: str, regions: list[str]) -> pd.DataFrame:
    table = pd.read_parquet(study.layout.dataset(platform) / "configurations.parquet")
    if table.empty:
        return table
    return table[table["region"].isin(regions) & (table["status"] == "ok") & (table["time_s"] > 0)]


def _fastest(rows: pd.DataFrame, keys: list[str], side: str) -> pd.DataFrame:
    best = rows.loc[rows.groupby(keys)["time_s"].idxmin()]
    times = {
        f"{side}_s": best["time_s"],
        f"{side}_least_s": best["round_times_s"].map(min).clip(upper=best["time_s"]),
        f"{side}_most_s": best["round_times_s"].map(max).clip(lower=best["time_s"]),
    }
    return best[[*keys, "disturbed"]].assign(**times, **{PARTIAL: best[PARTIAL].astype(bool)})


def _on_device(rows: pd.DataFrame) -> pd.DataFrame:
    """Transfers are the same for every configuration, so they all serve as samples."""
    each_way = rows.groupby(_SHARD)[list(TRANSFERS)].median()
    transfers = each_way.sum(axis=1, skipna=False).dropna().rename("transfer_s").reset_index()
    return _fastest(rows, _SHARD, "gpu").merge(transfers)


def _described(computation: Computation, size: str) -> dict[str, object]:
    ways = (("in", "inout"), ("out", "inout"))
    return {
        "side": computation.dimensions(size)["N"],
        "precision": precision_of(size),
        "bytes": sum(computation.working_set_bytes(size, uses) for uses in ways),
        "operations": computation.operations(size),
    }


def _signatures(
    study: Study, cpu: str, timed: pd.DataFrame, cases: pd.DataFrame, counters: list[str]
) -> pd.DataFrame:
    """Of the fastest counted run on the nearest thread count: the default run is not counted."""
    keys, wanted = [*_SHARD, *PARAMETERS], [INSTRUCTIONS, *counters]
    paths = (study.layout.summary(cpu, r) / "signatures.parquet" for r in cases["region"].unique())
    tables = [table for table in map(pd.read_parquet, paths) if len(table)]
    own = cases[[*_SHARD, THREADS]].sort_values(THREADS)
    if not tables:
        return own.reindex(columns=[*own, *wanted])
    medians = pd.concat(
        table.reindex(columns=keys + wanted).groupby(keys).median().astype(float)
        for table in tables
    )
    counted = timed[[*keys, "time_s"]].merge(medians.reset_index()).sort_values("time_s")
    counted = counted.drop_duplicates([*_SHARD, THREADS])[[*own, *wanted]].sort_values(THREADS)
    return pd.merge_asof(own, counted, on=THREADS, by=_SHARD, direction="nearest")
