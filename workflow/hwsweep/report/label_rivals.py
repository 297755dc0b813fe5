"""What an OpenMP sweep measured beside its label: an untuned run, and anything better still."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hwsweep.dataset.calls import ROUND_TOTALS, in_all_calls
from hwsweep.dataset.columns import Columns, by_shard
from hwsweep.dataset.costs import best_of, has_value, round_values
from hwsweep.dataset.fastest import as_openmp
from hwsweep.dataset.labels import (
    AFFINITY,
    CHUNK,
    SCHEDULE,
    THREADS,
    UNKNOWN,
    UNTOUCHED,
    setting_name,
)
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted
from hwsweep.store.schema import CALLS, PARAM
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND
from hwsweep.study.objectives import TIME, Objective

_CLEAR_IN_ONE_ROUND = 1.5


class Better(NamedTuple):
    threads: int
    setting: str
    time_s: float


def openmp_grids(results: PlatformResults) -> Iterator[tuple[tuple[str, str], Columns]]:
    """By region and size, the configurations that have a time, without the default."""
    times = ("time_s", "round_times_s", CALLS, ROUND_TOTALS)
    table = in_all_calls(results.configurations(PARAM, "status", *times))
    for _, given in table[table["region"].isin(results.labels["region"])].groupby("region"):
        # Other regions' parameters are null here, and an import has its own names for ours.
        rows = as_openmp(given.dropna(axis=1, how="all"))
        if rows is not None:
            yield from by_shard(rows[has_value(TIME, rows) & (rows[AFFINITY] != UNBOUND)])


def untuned(grid: Columns) -> tuple[str, float]:
    """What comes nearest to the default, in words, and its time.

    Where several settings come equally near, it is their mean, since to pick one would be tuning.
    """
    is_plain = np.isin(grid[SCHEDULE], ["static", OWN_SCHEDULE, UNKNOWN]) & (grid[CHUNK] == 0)
    rows = grid.take(is_plain) if is_plain.any() else grid
    rows = rows.take(rows[THREADS] == rows[THREADS].max())
    if (is_unbound := np.isin(np.char.lower(rows[AFFINITY].astype(str)), UNTOUCHED)).any():
        rows = rows.take(is_unbound)
    what = "an untuned run" if is_plain.any() and len(rows[THREADS]) == 1 else "the average setting"
    team = counted(int(rows[THREADS][0]), "thread")
    return f"{what} on {team}", float(np.exp(np.log(rows["time_s"]).mean()))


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
    margin = NEAR_BEST if min(len(rounds), len(rivals)) > 1 else _CLEAR_IN_ONE_ROUND
    if cost <= margin * least or rivals.max() >= rounds.min():
        return None
    best = pair.row(1)
    setting = setting_name(best[AFFINITY], best[SCHEDULE], best[CHUNK])
    return Better(int(best[THREADS]), setting, best["time_s"])
