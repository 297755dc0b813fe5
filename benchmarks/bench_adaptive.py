"""The adaptive rule, replayed on a full sweep and set beside a second full sweep."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common import reference_study, report
from hwsweep.dataset.executions import Executions
from hwsweep.dataset.labels import label
from hwsweep.dataset.summary import summarise_shard
from hwsweep.measure import adaptive
from hwsweep.study.config import Cleaning
from hwsweep.study.grid import Configuration
from hwsweep.study.objectives import PI, TIME, Objective
from testbed.studies import PARAMETERS

REGIONS = ["stream/triad", "custom/*", "polybench/[aj]*", "polybench/gemm", "nas/cg-*"]
SIZES = ["L1x0.5", "L1x2", "L1x6", "L1x12"]
ROUNDS, REPETITIONS, WARMUP = 5, 100, 3


def replay(rows: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The rows of one shard that the adaptive mode would have measured, and its warm-ups."""
    ordered = rows.sort_values("repetition").groupby(PARAMETERS)
    times = {Configuration(*key): each["time_s"].to_numpy() for key, each in ordered}
    stages, settled = adaptive.stages(ROUNDS, REPETITIONS), {}
    for count in stages:
        seen = {key: each[: settled.get(key, count)] for key, each in times.items()}
        settled = dict.fromkeys(adaptive.finished(seen), count) | settled
    stops = {key: settled.get(key, REPETITIONS) for key in times}
    visits = sum([*stages, REPETITIONS].index(stop) + 1 for stop in stops.values())
    return pd.concat(each[: stops[key]] for key, each in ordered), visits * ROUNDS * WARMUP


def summarised(rows: pd.DataFrame) -> pd.DataFrame:
    times = rows.loc[:, ~rows.columns.str.startswith("counter.")]
    executions = Executions(pa.Table.from_pandas(times, preserve_index=False))
    summary = summarise_shard(executions, np.ones(len(rows), bool), [], Cleaning())
    return summary.configurations.assign(platform="", region="", size="")


def regret(truth: pd.DataFrame, other: pd.DataFrame, objective: Objective) -> float:
    """By the full sweep's own times: how much worse the other's label is than its own."""
    times = truth.set_index(PARAMETERS)["time_s"]

    def cost(table: pd.DataFrame) -> float:
        chosen = label(table, objective, 0.05)
        time_s = times[tuple(getattr(chosen, name) for name in Configuration._fields)]
        return objective.cost_at(chosen.threads, time_s)

    return max(cost(other) / cost(truth) - 1, 0)


def compare(first: pd.DataFrame, second: pd.DataFrame) -> None:
    again = dict(list(second.groupby(["region", "size"])))
    used = warmups = 0
    tables = []
    for key, rows in first.groupby(["region", "size"]):
        kept, warmed = replay(rows)
        used, warmups = used + len(kept), warmups + warmed
        tables.append([summarised(each) for each in (rows, kept, again[key])])
    with_warmups = (used + warmups) / (len(first) * (1 + ROUNDS * WARMUP / REPETITIONS))
    note = f"({with_warmups:.3f} with warm-ups; {len(tables)} labels)"
    report("share of the executions", used / len(first), at_most=1 / 3, note=note)
    for objective in (PI, TIME):
        ours = 100 * np.mean([regret(full, part, objective) for full, part, _ in tables])
        theirs = 100 * np.mean([regret(full, other, objective) for full, _, other in tables])
        note = f"(a second full sweep: {theirs:.2f})"
        title = f"mean label regret by {objective.name}, %"
        report(title, ours, at_most=max(theirs, 1), note=note)


def sweep(root: Path, seed: int) -> pd.DataFrame:
    return reference_study(root, regions=REGIONS, sizes=SIZES, seed=seed).collect()


def main(scratch: Path) -> None:
    compare(sweep(scratch / "first", 0), sweep(scratch / "second", 1))
