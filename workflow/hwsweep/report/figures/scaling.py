"""The numbers of time, speed-up and Pi, by working set and by threads."""

import numpy as np
import pandas as pd

from hwsweep.dataset.counters import TIME
from hwsweep.dataset.summary import CV
from hwsweep.report.results import PlatformResults
from hwsweep.report.selection import (
    NothingToShow,
    at_most,
    chosen_rows,
    longest_regions,
    with_size_ranks,
)
from hwsweep.study.figures import Choice
from hwsweep.study.hardware import Hardware
from hwsweep.study.objectives import PI
from hwsweep.study.sizes import is_cache_size, size_bytes
from hwsweep.study.suite import SUITE, precision_of

CACHES = {"L1": "l1", "L2": "l2", "L3": "l3"}
_NEEDS = "It needs times of an OpenMP region."


def numbers(results: PlatformResults, choice: Choice, quantity: str, along: str) -> pd.DataFrame:
    curves = results.scaling.reset_index(drop=True)
    if not curves.empty:
        curves = _with_ranges(_with_spreads(with_size_ranks(curves), results), quantity)
    rows = chosen_rows(curves, choice, _NEEDS).dropna(subset=quantity)
    if quantity != "time_s" and not (rows["threads"] > 1).any():
        raise NothingToShow("It needs times on one thread and on at least one other thread count.")
    if rows.groupby(panel_titles(rows, along))[along].nunique().max() < 2:
        raise NothingToShow(
            f"It needs two or more {'sizes' if along == 'size' else 'thread counts'}."
        )
    rows, note = longest_regions(rows, results.dataset, choice, limit=40, shown=10)
    at_most(40, rows["size"].nunique(), "sizes", "sizes")
    labels = results.labels[["region", "size", "threads", "disturbed"]]
    rows = rows.merge(labels.rename(columns={"threads": "label"}), "left", ["region", "size"])
    rows["is_label"] = rows["threads"] == rows["label"]
    names = [
        "region",
        "size",
        "size_rank",
        "working_set_bytes",
        "threads",
        quantity,
        "low",
        "high",
        "range_of",
    ]
    rows = rows[[*names, "is_label", "disturbed"]]
    if isinstance(cpu := results.dataset.hardware, Hardware):
        # A program's sizes have names of the user's, and no known working set.
        nominal = rows["size"].map(lambda size: size_bytes(size, cpu) if is_cache_size(size) else 0)
        rows = rows.assign(**{f"{name}_bytes": getattr(cpu, name) for name in CACHES.values()})
        # A region without data, such as Collatz, stands where its size would.
        rows["working_set_bytes"] = rows["working_set_bytes"].replace(0, np.nan).fillna(nominal)
    return rows.astype({"working_set_bytes": "int64"}).assign(**note)


def _with_spreads(curves: pd.DataFrame, results: PlatformResults) -> pd.DataFrame:
    """With one round, as in most imports, a standard deviation each way stands in for them."""
    keys = ["region", "size", "time_s"]
    known = results.configurations("time_s", CV + TIME).drop_duplicates(keys)
    factor = 1 + curves[keys].merge(known, "left", keys)[CV + TIME]
    has_rounds = curves["fastest_round_s"] < curves["slowest_round_s"]
    return curves.assign(
        range_of=np.select(
            [has_rounds, factor.notna()], ["rounds", "repetitions"], "one execution"
        ),
        fastest_round_s=curves["fastest_round_s"].where(
            has_rounds, curves["time_s"] / factor.fillna(1)
        ),
        slowest_round_s=curves["slowest_round_s"].where(
            has_rounds, curves["time_s"] * factor.fillna(1)
        ),
    )


def _with_ranges(curves: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """From the fastest and the slowest round, of T(1) too where the quantity rests on it."""
    times = curves[["time_s", "fastest_round_s", "slowest_round_s"]].set_axis(
        ["value", "low", "high"], axis=1
    )
    if quantity != "time_s":
        is_serial = curves["threads"] == 1
        shards = [curves["region"], curves["size"]]
        serial = times.where(is_serial, axis=0).groupby(shards).transform("min")
        times = times / serial[["value", "high", "low"]].to_numpy()
        times.loc[is_serial] = 1.0
    if quantity == "speedup":
        times = (1 / times).rename(columns={"low": "high", "high": "low"})
    elif quantity == PI.name:
        # Pi has the unit of time. Over Pi(1), every size starts at 1 and they share an axis.
        times = pd.DataFrame({each: PI.cost_at(curves["threads"], times[each]) for each in times})
    return curves.assign(**times.rename(columns={"value": quantity}))


def panel_titles(table: pd.DataFrame, along: str) -> pd.Series:
    """A panel for each precision: one curve through both would zigzag like a cache effect."""
    if along == "threads":
        return table["region"]
    # With the suite's name too, a title would lose the computation's.
    return table["region"].str.removeprefix(f"{SUITE}/") + table["size"].map(
        lambda size: f", {precision}" if (precision := precision_of(size)) else ""
    )
