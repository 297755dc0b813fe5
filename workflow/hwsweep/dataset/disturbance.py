"""Keeping out the executions that other load disturbed, and the shards that are left with a gap."""

import numpy as np
import pyarrow as pa

from hwsweep.dataset.quality import Quality
from hwsweep.dataset.statistics import Flags
from hwsweep.store.schema import OTHER_LOAD_CPUS, parameters_of
from hwsweep.study.grid import UNBOUND

LOADED = "disturbed by other load"
SHARD_DISTURBED = "its shard is disturbed"
_AFFINITY = "param.affinity"


def disturbed_rows(table: pa.Table, limit: float, planned: Flags, quality: Quality) -> Flags:
    """Of one region. They are counted in `quality`, with the sizes that lose all their rows.

    A configuration with no undisturbed time might have won, so the others give no label either.
    """
    loaded = np.asarray(table[OTHER_LOAD_CPUS].fill_null(0).to_numpy() > limit) & planned
    if not loaded.any():
        return np.asarray(loaded)
    keys = ["size", *parameters_of(table)]
    rows = table.select(keys).to_pandas()
    judged = table[OTHER_LOAD_CPUS].is_valid().to_numpy() | table["time_s"].is_valid().to_numpy()
    rows = rows.assign(loaded=loaded, quiet=judged & planned & ~loaded)
    each = rows.groupby(keys, observed=True)[["loaded", "quiet"]].any().reset_index()
    gaps = each[each["loaded"] & ~each["quiet"]]
    if _AFFINITY in gaps:
        # The default is no rival.
        gaps = gaps[gaps[_AFFINITY] != UNBOUND]
    lost = rows["size"].isin(gaps["size"]).to_numpy() & planned & ~loaded
    quality.rows[LOADED] += int(loaded.sum())
    quality.rows[SHARD_DISTURBED] += int(lost.sum())
    quality.disturbed_sizes |= set(gaps["size"])
    return np.asarray(loaded | lost)
