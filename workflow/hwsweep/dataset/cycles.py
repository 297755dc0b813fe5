"""The cycles that bound a configuration's time: its busiest thread's, or one multiprocessor's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hwsweep.dataset.counters import cycles_among, sums_multiprocessors
from hwsweep.dataset.executions import BUSIEST
from hwsweep.dataset.fastest import openmp_name
from hwsweep.dataset.labels import THREADS
from hwsweep.store.counter_names import cpu_cycles_among
from hwsweep.store.schema import COUNTER, PARAM


@dataclass(frozen=True)
class Cycles:
    # Per configuration, and NaN where it has none.
    values: pd.Series
    # How each value was come by.
    origins: pd.Series
    # As counted, which is what the other counts are divided by.
    counted: pd.Series
    # Still summed over an unknown number of multiprocessors, so right only up to a factor.
    summed: bool = False


def bounding_cycles(configurations: pd.DataFrame, multiprocessors: int | None) -> Cycles:
    names = [name.removeprefix(COUNTER) for name in configurations if name.startswith(COUNTER)]
    threads = _threads(configurations)
    busiest = configurations.reindex(columns=[BUSIEST])[BUSIEST]
    # Each origin's values and counts, the best first.
    single: dict[str, tuple[pd.Series, pd.Series]] = {}
    sums: dict[str, tuple[pd.Series, pd.Series]] = {}
    while name := cycles_among(names):
        names.remove(name)
        counts = configurations[COUNTER + name]
        if cpu_cycles_among([name]):
            for origin, values in (
                (f"the busiest thread's {name}", busiest.where(counts > 0)),
                (f"{name} divided by the thread count, for want of the busiest", counts / threads),
                (f"{name}, taken as one thread's since no thread count is given", counts),
            ):
                single[origin] = (values, counts)
        elif not sums_multiprocessors(name):
            single[f"{name}, which is per multiprocessor"] = (counts, counts)
        elif multiprocessors:
            origin = f"{name} divided by {multiprocessors} multiprocessors"
            single[origin] = (counts / multiprocessors, counts)
        else:
            sums[f"{name}, summed over an unknown number of multiprocessors"] = (counts, counts)
    # The two are on different scales, and cannot be mixed.
    choices = (_first(single, configurations.index), _first(sums, configurations.index, True))
    return max(choices, key=lambda cycles: cycles.values.count())


def _first(
    sources: dict[str, tuple[pd.Series, pd.Series]], index: pd.Index, summed: bool = False
) -> Cycles:
    values, counted, origins = (pd.Series(empty, index) for empty in (np.nan, np.nan, ""))
    for origin, (offered, counts) in sources.items():
        taken = values.isna() & (offered > 0)
        values, counted = values.mask(taken, offered), counted.mask(taken, counts)
        origins = origins.mask(taken, origin)
    return Cycles(values, origins, counted, summed)


def _threads(configurations: pd.DataFrame) -> pd.Series:
    """Each region may spell the parameter its own way."""
    threads = pd.Series(np.nan, configurations.index)
    for name in (each for each in configurations if each.startswith(PARAM)):
        if openmp_name(name) == THREADS:
            threads = threads.fillna(pd.to_numeric(configurations[name], errors="coerce"))
    return threads.where(threads >= 1)
