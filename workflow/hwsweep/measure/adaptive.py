"""The adaptive mode: stop a configuration once more repetitions would not change a label.

Repetition r belongs to round r modulo the number of rounds, so every stage draws equally on all
rounds. Times differ more between processes than within one.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwsweep.study.grid import LEAST_REPETITIONS, UNBOUND, Configuration, Grid
from hwsweep.study.objectives import OBJECTIVES, TIME, Objective

PINNED_WITHIN = 0.03
# Each stage pays for its own warm-up, so there are few.
_STAGE_GROWTH = 4


class Interval(NamedTuple):
    low: float
    median: float
    high: float


def stages(rounds: int, repetitions: int) -> list[int]:
    """The repetition counts after which the rule looks at the times."""
    counts, per_round = [], -(-10 // rounds)
    while rounds * per_round < repetitions:
        counts.append(rounds * per_round)
        per_round *= _STAGE_GROWTH
    return counts


def grid_stages(grid: Grid, rounds: int) -> list[int]:
    """A time budget needs a first look at every configuration, which no budget can save."""
    first = [LEAST_REPETITIONS] * bool(grid.budget_s and grid.repetitions > LEAST_REPETITIONS)
    return first + (stages(rounds, grid.repetitions) if grid.adaptive else [])


def median_interval(times: NDArray[np.float64]) -> Interval:
    """One standard error each way or more, from order statistics: no distribution is assumed."""
    # Not SciPy's `quantile_test`, since measuring does without SciPy.
    ordered, count = np.sort(times), len(times)
    rank = max(0, round((count - count**0.5) / 2) - 1)
    return Interval(ordered[rank], float(np.median(ordered)), ordered[count - 1 - rank])


def finished(times: Mapping[Configuration, NDArray[np.float64]]) -> set[Configuration]:
    """Those whose median is pinned down, or that are clearly not the best."""
    medians = {configuration: median_interval(each) for configuration, each in times.items()}
    pinned = {
        configuration
        for configuration, (low, median, high) in medians.items()
        if high - low <= 2 * PINNED_WITHIN * median
    }
    return pinned | (set(medians) - _contenders(medians))


def _contenders(medians: dict[Configuration, Interval]) -> set[Configuration]:
    """Those that may yet decide a label, under any objective."""
    grid = {each: medians[each] for each in medians if each.affinity != UNBOUND}
    compared = [each for each in grid if each.is_baseline] or list(grid)
    contenders: set[Configuration] = set()
    for objective in OBJECTIVES.values():
        leaders = _overlapping_best({each: grid[each] for each in compared}, objective)
        if len(leaders) > 1:
            contenders |= leaders
        for threads in {each.threads for each in leaders}:
            alike = {each: grid[each] for each in grid if each.threads == threads}
            settings = _overlapping_best(alike, TIME)
            if len(settings) > 1:
                contenders |= settings
    # The default is only compared with the best, which needs no more than the best got.
    return contenders | (set(medians) - set(grid) if contenders else set())


def _overlapping_best(
    medians: dict[Configuration, Interval], objective: Objective
) -> set[Configuration]:
    cost = objective.cost_at
    best = min((cost(each.threads, medians[each].high) for each in medians), default=0)
    return {each for each in medians if cost(each.threads, medians[each].low) <= best}
