"""Searches replayed on a recorded space, where a measurement is a look-up."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from hwsweep.analyses.search.result import Curve
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.dataset.statistics import Floats, Indices
from hwsweep.learn.search_space import SearchSpace
from hwsweep.learn.tuner import Tuner

SEEDS = 11
# The times of the distinct configurations that a search tries, in turn; NaN where one fails.
Tries = Generator[float, None, None]


@dataclass(frozen=True)
class Recording:
    """Distinct configurations and their times, with NaN for those that failed."""

    candidates: pd.DataFrame
    times: Floats

    @property
    def best(self) -> float:
        return float(np.nanmin(self.times))

    @cached_property
    def by_values(self) -> dict[tuple[object, ...], float]:
        rows = self.candidates.itertuples(index=False, name=None)
        return dict(zip(rows, self.times, strict=True))


Search = Callable[[Recording, int], Tries]


class Needed(NamedTuple):
    tries: int
    # If not, the search needs more than `tries`, and how many more is not known.
    reached: bool

    def __str__(self) -> str:
        return f"{self.tries:,}" if self.reached else f"over {self.tries:,}"


def random_search(recording: Recording, seed: int) -> Tries:
    yield from np.random.default_rng(seed).permutation(recording.times)


def history_means(space: SearchSpace, history: pd.DataFrame) -> pd.DataFrame:
    """For each candidate, in how many sweeps it failed, and its mean log regret where it ran."""
    known = history.assign(row=space.rows(history)).query("row >= 0")
    cells = known.groupby(["row", "platform"])["time_s"]
    times, counts = (
        each.unstack().reindex(range(len(space))) for each in (cells.median(), cells.size())
    )
    # What a broad sweep lacks may not run there. A small sample's gaps say nothing.
    tried = counts.notna()
    failed = times.isna() & (tried | (tried.mean() > 0.5))
    regret = np.log(times / times.min()).mean(axis=1)
    return pd.DataFrame({"failures": failed.sum(axis=1).where(regret.notna()), "regret": regret})


def plain_order(means: pd.DataFrame, shuffled: Indices) -> Indices:
    """Those that failed least come first, and unknown ones last. Ties stay `shuffled`."""
    return np.asarray(means.loc[shuffled].sort_values(["failures", "regret"]).index)


def sorted_search(recording: Recording, history: pd.DataFrame) -> Search:
    """The plainest use of history: by its mean, whatever the results say."""
    means = history_means(SearchSpace(recording.candidates), history)

    def search(recording: Recording, seed: int) -> Tries:
        shuffled = np.random.default_rng(seed).permutation(len(means))
        yield from recording.times[plain_order(means, shuffled)]

    return search


def tuner_search(
    recording: Recording, seed: int, history: pd.DataFrame | None = None, batch: int = 1
) -> Tries:
    tuner = Tuner(recording.candidates, history, random_state=seed)
    while tuner.remaining:
        for configuration in [tuner.ask() for _ in range(min(batch, tuner.remaining))]:
            time_s = recording.by_values[tuple(configuration.values())]
            yield time_s
            tuner.tell(configuration, time_s)


def replay(search: Search, recording: Recording, seed: int, cap: int) -> Floats:
    """The best time so far over the true best, after each try, until it is near or at the cap."""
    best, so_far, progress = recording.best, np.inf, []
    with closing(search(recording, seed)) as tries:
        for time_s in islice(tries, cap):
            so_far = np.fmin(so_far, time_s / best)
            progress.append(so_far)
            if so_far <= NEAR_BEST:
                break
    return np.array(progress)


def needed(progress: Floats) -> Needed:
    return Needed(len(progress), bool((progress <= NEAR_BEST).any()))


def median_needed(runs: Sequence[Needed]) -> Needed:
    """Only a bound, if a run that was cut short could move it."""
    at_least = [run.tries + (not run.reached) for run in runs]
    median = sorted(at_least)[len(runs) // 2]
    if any(not run.reached and run.tries < median for run in runs):
        return Needed(median - 1, False)
    return Needed(median, True)


def quartile_curves(runs: Sequence[Floats]) -> Curve:
    """A run that has ended keeps its last value."""
    longest = max(1, *map(len, runs))
    padded = [np.pad(np.r_[np.inf, run], (0, longest - len(run)), "edge")[1:] for run in runs]
    quartiles = np.quantile(padded, [0.25, 0.5, 0.75], axis=0, method="nearest")
    kept = np.r_[True, (quartiles[:, 1:] != quartiles[:, :-1]).any(axis=0)]
    kept[-1] = True
    low, median, high = np.where(np.isfinite(quartiles), quartiles, np.array(None))[
        :, kept
    ].tolist()
    tries = (np.flatnonzero(kept) + 1).tolist()
    return Curve(tries=tries, lower_quartile=low, median=median, upper_quartile=high)
