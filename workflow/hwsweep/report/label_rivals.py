"""What an OpenMP sweep measured beside its label: an untuned run, and anything better still."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwsweep.dataset.calls import ROUND_TOTALS, in_all_calls
from hwsweep.dataset.columns import Columns, by_shard
from hwsweep.dataset.costs import best_of, has_value, round_values, ties_of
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
from hwsweep.dataset.statistics import Flags
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted
from hwsweep.store.schema import CALLS, PARAM
from hwsweep.study.grid import OWN_SCHEDULE, UNBOUND
from hwsweep.study.objectives import TIME, Objective

_ONE_AFFINITY, _SEVERAL_AFFINITIES = "an untuned run", "the average affinity"
# How the words for a baseline start, unless it is a tuned run or stands in for a failed one.
UNTUNED = (_ONE_AFFINITY, _SEVERAL_AFFINITIES)
# One run can be lucky, so it needs a wider lead over a label that rests on several.
_LONE_RUNS_LEAD = 1.25


class Better(NamedTuple):
    """The fields of a `Label` that another pair changes."""

    threads: int
    affinity: str
    schedule: str
    chunk: int
    time_s: float
    objective_value: float
    tied_threads: str
    tied_settings: str
    rounds: int


def openmp_grids(results: PlatformResults) -> Iterator[tuple[tuple[str, str], Columns]]:
    """By region and size, the configurations that were tried, without the default."""
    times = ("time_s", "round_times_s", CALLS, ROUND_TOTALS)
    table = in_all_calls(results.configurations(PARAM, "status", *times))
    for _, given in table[table["region"].isin(results.labels["region"])].groupby("region"):
        # Other regions' parameters are null here, and an import has its own names for ours.
        rows = as_openmp(given.dropna(axis=1, how="all"))
        if rows is not None:
            yield from by_shard(rows[rows[AFFINITY] != UNBOUND])


def timed(grid: Columns) -> Columns:
    return grid.take(has_value(TIME, grid))


def untuned(grid: Columns) -> tuple[str, float]:
    """What comes nearest to the default on the most threads, in words, and its time.

    Where several settings come equally near, it is their mean, since to pick one would be tuning.
    """
    most = grid.take(grid[THREADS] == timed(grid)[THREADS].max())
    wanted, rows = _least_tuned(most), _least_tuned(timed(most))
    only, *others = _settings(rows)
    # What stands in for a run that failed is named as itself.
    if (_is_plain(wanted) & has_value(TIME, wanted)).all():
        what = _SEVERAL_AFFINITIES if others else _ONE_AFFINITY
    else:
        what = "the average setting" if others else only
    team = counted(int(rows[THREADS][0]), "thread")
    return f"{what} on {team}", float(np.exp(np.log(rows["time_s"]).mean()))


def better_than(label: Any, grid: Columns, objective: Objective, level: float) -> Better | None:
    """A label takes its thread count under one schedule, so another pair can beat it.

    Among hundreds of pairs one wins by chance, so it has to win by a margin and in every round.
    """
    grid = timed(grid)
    own = np.flatnonzero(
        (grid[THREADS] == label.threads)
        & _has_setting(grid, label.affinity, label.schedule, label.chunk)
    )
    if not len(own):
        return None
    costs = objective.cost(grid)
    ahead = grid.take(costs[own[0]] > NEAR_BEST * costs)
    (rounds,) = round_values(objective, grid.take(own[:1]))
    always = [
        each.max() * (_LONE_RUNS_LEAD if len(each) == 1 < len(rounds) else 1) < rounds.min()
        for each in round_values(objective, ahead)
    ]
    if not any(always):
        return None
    winners = ahead.take(np.array(always))
    best = winners.row(best_of(objective, winners))
    setting = best[AFFINITY], best[SCHEDULE], best[CHUNK]
    counts = grid.take(_has_setting(grid, *setting))
    counts = counts.sorted_by(counts[THREADS])
    place = int(np.argmax(counts[THREADS] == best[THREADS]))
    tied_counts = ties_of(objective, counts, place, level)
    settings = grid.take(grid[THREADS] == best[THREADS])
    # Its own first, as in a label.
    settings = settings.sorted_by(~_has_setting(settings, *setting), settings["time_s"])
    return Better(
        int(best[THREADS]),
        *setting,
        time_s=best["time_s"],
        objective_value=float(objective.value(best)),
        tied_threads=" ".join(map(str, counts[THREADS][tied_counts])),
        tied_settings="; ".join(_settings(settings.take(ties_of(TIME, settings, 0, level)))),
        rounds=len(best["round_times_s"]),
    )


def _least_tuned(rows: Columns) -> Columns:
    if (is_plain := _is_plain(rows)).any():
        rows = rows.take(is_plain)
    is_unbound = _among(rows[AFFINITY], UNTOUCHED)
    return rows.take(is_unbound) if is_unbound.any() else rows


def _is_plain(rows: Columns) -> Flags:
    is_static = _among(rows[SCHEDULE], (*UNTOUCHED, OWN_SCHEDULE, UNKNOWN))
    return np.asarray(is_static & (rows[CHUNK] == 0))


def _among(values: NDArray[Any], words: Sequence[str]) -> Flags:
    """OpenMP's variables take their words in any case."""
    return np.isin(np.char.lower(values.astype(str)), words)


def _has_setting(rows: Columns, affinity: str, schedule: str, chunk: int) -> Flags:
    same = (rows[AFFINITY] == affinity) & (rows[SCHEDULE] == schedule) & (rows[CHUNK] == chunk)
    return np.asarray(same)


def _settings(rows: Columns) -> list[str]:
    return list(map(setting_name, rows[AFFINITY], rows[SCHEDULE], rows[CHUNK]))
