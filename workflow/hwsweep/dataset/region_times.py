"""Which regions matter most, where there are too many to show or to model."""

from collections.abc import Mapping

import pandas as pd

from hwsweep.store.schema import CALLS

_SHARD = ["region", "size"]


def regions_by_time(
    configurations: pd.DataFrame, found_calls: Mapping[tuple[str, str], int]
) -> list[str]:
    """The longest first, by the time of all calls in the fastest configuration, summed over sizes.

    `found_calls`, by region and size, stand in where rows have none. Without either there is one.
    """
    rows = configurations.reindex(columns=[*_SHARD, "status", "time_s", CALLS])
    found = [found_calls.get(key, 1) for key in zip(rows["region"], rows["size"], strict=True)]
    calls = rows[CALLS].where(rows[CALLS].notna(), found)
    rows["total_s"] = (rows["time_s"] * calls).where(rows["status"] == "ok").astype(float)
    totals = rows.groupby(_SHARD)["total_s"].min().groupby("region").sum()
    return list(totals.sort_values(ascending=False, kind="stable").index)
