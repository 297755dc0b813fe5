"""What an OpenMP sweep measured beside its label: an untuned run, and anything better still."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hwsweep.dataset.columns import Columns, by_shard
from hwsweep.dataset.costs import best_of, has_value, round_values
from hwsweep.dataset.fastest import as_openmp
from hwsweep.dataset.labels import AFFINITY, CHUNK, SCHEDULE, THREADS, setting_name
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.report.results import PlatformResults
from hwsweep.store.schema import PARAM
from hwsweep.study.grid import UNBOUND
from hwsweep.study.objectives import TIME, Objective


class Better(NamedTuple):
    threads: int
    setting: str
    time_s: float
    # The label's objective over its own.
    factor: float


def openmp_grids(results: PlatformResults) -> Iterator[tuple[tuple[str, str], Columns]]:
    """By region and size, the configurations that have a time, without the default."""
    table = results.configurations(PARAM, "status", "time_s", "round_times_s")
    for _, given in table[table["region"].isin(results.labels["region"])].groupby("region"):
        # Other regions' parameters are null here, and an import has its own names for ours.
        rows = as_openmp(given.dropna(axis=1, how="all"))
        if rows is not None:
            yield from by_shard(rows[has_value(TIME, rows) & (rows[AFFINITY] != UNBOUND)])


def untuned(grid: Columns) -> tuple[int, float]:
    """The most threads and their time, under the static schedule if that was timed.

    It is a mean over the other settings, since to pick one would be tuning.
    """
    widest = grid.take(grid[THREADS] == grid[THREADS].max())
    is_static = (widest[SCHEDULE] == "static") & (widest[CHUNK] == 0)
    times = widest["time_s"][is_static] if is_static.any() else widest["time_s"]
    return int(widest[THREADS][0]), float(np.exp(np.log(times).mean()))


def better_than(label: Any, grid: Columns, objective: Objective) -> Better | None:
    """A label takes its thread count under one schedule, so another pair can beat it.

    Among hundreds of pairs one wins by chance, so it has to win clearly and in every round.
    """
    chosen = {THREADS: label.threads, AFFINITY: label.affinity}
    chosen |= {SCHEDULE: label.schedule, CHUNK: label.chunk}
    own = np.flatnonzero(np.logical_and.reduce([grid[key] == v for key, v in chosen.items()]))
    if not len(own):
        return None
    pair = grid.take(np.array([own[0], best_of(objective, grid)]))
    (cost, least), (rounds, rivals) = objective.cost(pair), round_values(objective, pair)
    if cost <= NEAR_BEST * least or rivals.max() >= rounds.min():
        return None
    best = pair.row(1)
    setting = setting_name(best[AFFINITY], best[SCHEDULE], best[CHUNK])
    return Better(int(best[THREADS]), setting, best["time_s"], cost / least)
