"""What a platform's OpenMP sweeps say of each thread count and binding."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from hwsweep.dataset.calls import in_all_calls
from hwsweep.dataset.fastest import as_openmp
from hwsweep.dataset.labels import AFFINITY, THREADS
from hwsweep.learn.covering import covering_order
from hwsweep.learn.sweeps import FAILURE_PENALTY
from hwsweep.regions.catalog import is_validation
from hwsweep.store.schema import COUNTER
from hwsweep.study.grid import UNBOUND
from hwsweep.study.layout import Layout

_SWEEP = ["region", "size"]
# A thread count, and close, spread or None.
Pick = tuple[int, str | None]


def read_times(layout: Layout, platform: str) -> pd.DataFrame:
    """The finished sweeps that timed two or more teams. `time_s` is NaN where a run failed.

    The models' own `Sweeps` will not do, since they leave out whatever has no counters.
    """
    folder = layout.dataset(platform)
    labels = pd.read_parquet(folder / "openmp.parquet")
    finished = labels[~labels["partial"].astype(bool)]
    path = folder / "configurations.parquet"
    columns = [name for name in pq.read_schema(path).names if not name.startswith(COUNTER)]
    table = pd.read_parquet(path, columns=columns).merge(finished[_SWEEP])
    # Each imported region may have its own name for the thread count.
    regions = [
        as_openmp(in_all_calls(rows).dropna(axis=1, how="all"))
        for region, rows in table.groupby("region")
        if not is_validation(str(region))
    ]
    if not (timed := [each for each in regions if each is not None and "time_s" in each]):
        return pd.DataFrame()
    rows = pd.concat(timed, ignore_index=True)
    # The unbound run is the program as it is, which tuning has timed already.
    rows = rows[rows[AFFINITY] != UNBOUND]
    rows = rows.assign(time_s=rows["time_s"].where((rows["status"] == "ok") & (rows["time_s"] > 0)))
    # A program's loops are taken to have the schedule that suits them.
    times = rows.groupby([*_SWEEP, THREADS, AFFINITY], as_index=False)["time_s"].min()
    return times[times.groupby(_SWEEP)["time_s"].transform("count") > 1]


def counts_here(swept: Iterable[int], cpus: int | None, most_threads: int) -> dict[int, int]:
    """The thread count that each swept one stands for. `cpus` is the swept machine's, if known.

    On a larger machine the counts grow in proportion, but one thread stays one. On a smaller one
    those that fit were measured as they are, and the next stands for the whole machine.
    """
    counts = sorted({int(each) for each in swept})
    if (factor := most_threads / max(cpus or 0, counts[-1])) > 1:
        return {each: round(each * factor) if each > 1 else 1 for each in counts}
    limit = next((each for each in counts if each >= most_threads), counts[-1])
    return {each: min(each, most_threads) for each in counts if each <= limit}


def pick_of(threads: int, affinity: str | None) -> Pick:
    """One thread is left unbound, as in advice."""
    return threads, affinity if threads > 1 and affinity in ("close", "spread") else None


def covering(
    times: pd.DataFrame, counts: Mapping[int, int], first: Sequence[Pick], most: int
) -> list[Pick]:
    """After `first`, each pick most lowers the sweeps' mean regret, given the earlier picks."""
    rows = times[times[THREADS].isin(counts.keys())].dropna(subset="time_s")
    picks = list(map(pick_of, rows[THREADS].map(counts).tolist(), rows[AFFINITY]))
    teams = list(dict.fromkeys(picks))
    if not teams:
        return list(first)
    numbers = {team: number for number, team in enumerate(teams)}
    rows = rows.assign(team=[numbers[each] for each in picks])
    seconds = rows.pivot_table("time_s", _SWEEP, "team", aggfunc="min").to_numpy()
    penalty = FAILURE_PENALTY * np.nanmax(seconds, axis=1, keepdims=True)
    seconds = np.where(np.isnan(seconds), penalty, seconds)
    regret = np.log(seconds / seconds.min(axis=1, keepdims=True))
    swept = [numbers[each] for each in first if each in numbers]
    order = covering_order(regret, most - len(first) + len(swept), swept)
    return [*first, *(teams[each] for each in order[len(swept) :])]
