"""The overnight preset: its cost on the reference study's node, and what its savings lose."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.bench_adaptive import ROUNDS, regret, summarised
from benchmarks.common import PAPER, SOFTWARE_GROUPS, reference_study, report
from hwsweep.commands.init import init_study
from hwsweep.measure import adaptive
from hwsweep.project.study import open_study
from hwsweep.study.cpu import CpuPlatform
from hwsweep.study.grid import Configuration, Grid, Group, thread_counts
from hwsweep.study.objectives import PI, TIME
from hwsweep.sweeps.openmp.target import make_grid
from hwsweep.sweeps.plan import plan_platform
from testbed.capabilities import REAL_DATA
from testbed.studies import PARAMETERS

REGIONS = ["stream/*", "polybench/*", "custom/*", "nas/*"]
SIZES = ["L1x0.5", "L1x4"]


def reference_grid(root: Path) -> Grid:
    path = init_study(root, "overnight")
    config = yaml.safe_load(path.read_text())
    config["platforms"]["cluster"]["hardware"] = PAPER["platforms"]["e5-4620"]["hardware"]
    path.write_text(yaml.safe_dump(config))
    study = open_study(root)
    report("node-hours, rough", plan_platform(study, "cluster").node_hours, at_most=100)
    return make_grid(study.config, "cluster", 32, [Group.of("papi", g) for g in SOFTWARE_GROUPS])


def replay(rows: pd.DataFrame, grid: Grid, slowdown: float) -> pd.DataFrame:
    """The rows that the preset would have measured, had each taken `slowdown` times as long."""
    by_configuration = {Configuration(*key): each for key, each in rows.groupby(PARAMETERS)}
    stops = {}
    for key, each in by_configuration.items():
        first = each.loc[each["repetition"] == 0, "time_s"]
        stops[key] = grid.affordable(len(first) * first.min() * slowdown)

    def below(key: Configuration, count: int) -> pd.DataFrame:
        each = by_configuration[key]
        return each[each["repetition"] < min(count, stops[key])]

    for count in adaptive.stages(ROUNDS, grid.repetitions):
        seen = {key: below(key, count)["time_s"].to_numpy() for key in stops}
        stops |= {key: min(count, stops[key]) for key in adaptive.finished(seen)}
    return pd.concat(below(key, grid.repetitions) for key in stops)


def compare(first: pd.DataFrame, second: pd.DataFrame, grid: Grid) -> None:
    pairs = list(zip(*(rows.groupby(["region", "size"]) for rows in (first, second)), strict=True))
    truths = [summarised(rows) for (_, rows), _ in pairs]

    def regrets(shards: list[pd.DataFrame]) -> pd.DataFrame:
        tables = list(zip(truths, map(summarised, shards), strict=True))
        return 100 * pd.DataFrame(
            {o.name: [regret(*each, o) for each in tables] for o in (PI, TIME)}
        )

    full = regrets([rows for _, (_, rows) in pairs])
    for name, slowdown in (("as measured", 1), ("at the budget's floor", 1e9)):
        # Not on the first sweep, whose rows also decide what is best.
        replayed = [replay(rows, grid, slowdown) for _, (_, rows) in pairs]
        report(f"{name}: share of the executions", sum(map(len, replayed)) / len(second))
        for objective, ours in regrets(replayed).items():
            behind = ours - full[objective]
            note = f"({behind.mean():+.2f} points, with a standard error of {behind.sem():.2f})"
            limit = full[objective].mean()
            report(f"{name}: label regret by {objective}, %", ours.mean(), limit, note=note)


def thinned_threads() -> None:
    """Two cores cannot show what fewer thread counts lose, so this takes recorded sweeps."""
    lost: dict[str, list[float]] = {PI.name: [], TIME.name: []}
    for path in sorted(REAL_DATA.glob("cores-energy/*/*.csv")):
        times = pd.read_csv(path, sep=";", index_col=False).groupby("Cores")["Time[s]"].min()
        spaced = list(thread_counts(CpuPlatform(threads="spaced"), int(times.index.max())))
        for objective in (PI, TIME):
            cost = objective.cost_at(times.index.to_numpy(), times)
            lost[objective.name].append(
                100 * (cost[cost.index.isin(spaced)].min() / cost.min() - 1)
            )
    for objective, each in lost.items():
        if each:
            note = f"(median {np.median(each):.1f}, worst {max(each):.0f}; {len(each)} sweeps)"
            report(f"`threads: spaced`: regret by {objective}, %", np.mean(each), note=note)


def main(scratch: Path) -> None:
    grid = reference_grid(scratch / "preset")
    thinned_threads()
    keys = {"regions": REGIONS, "sizes": SIZES, "counters": "papi", "groups": SOFTWARE_GROUPS}
    sweeps = [reference_study(scratch / str(seed), seed=seed, **keys).collect() for seed in (0, 1)]
    compare(*sweeps, grid)
