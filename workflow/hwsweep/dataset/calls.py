"""Comparing the configurations of a program's region, which may call it unequally often."""

import pandas as pd

from hwsweep.store.schema import CALLS

# Each round's time in all the calls of a run, whose number may differ from run to run.
ROUND_TOTALS = "round_totals_s"


def in_all_calls(configurations: pd.DataFrame) -> pd.DataFrame:
    """Where a shard's configurations differ in their calls, each counts as one call of them all.

    A smaller tile makes each call shorter, and no run faster.
    """
    if CALLS not in configurations:
        return configurations
    rows = configurations
    shards, calls = [rows["region"], rows["size"]], rows[CALLS].astype(float)
    is_timed = rows["time_s"].notna()
    differ = calls.where(is_timed).groupby(shards).transform("nunique") > 1
    # Rows of 0.1.0 have no count.
    differ &= ~(is_timed & calls.isna()).groupby(shards).transform("any")
    if not differ.any():
        return rows
    totals = {"time_s": rows["time_s"] * calls, CALLS: 1}
    totals |= {"round_times_s": rows[ROUND_TOTALS]} if ROUND_TOTALS in rows else {}
    return rows.assign(**{name: rows[name].mask(differ, each) for name, each in totals.items()})
