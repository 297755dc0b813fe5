"""Imported OpenMP sweeps with other settings than our four, such as OMP_PLACES.

The dataset labels each as a region with parameters of its own. Regions that have the same ones can
still share a tuning model.
"""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from hwsweep.analyses.setting_names import concerns_threads, may_count_threads
from hwsweep.dataset.fastest import openmp_name, with_chunk_apart
from hwsweep.dataset.labels import CHUNK, SCHEDULE, THREADS
from hwsweep.dataset.records import Unavailable
from hwsweep.store.schema import PARAM


@dataclass(frozen=True)
class SharedSettings:
    regions: list[str]
    # As the files name them.
    parameters: list[str]

    def in_our_terms(self, table: pd.DataFrame) -> pd.DataFrame:
        """With our names for the thread count, the schedule and the chunk."""
        # OMP_NUM_THREADS comes before a column of cores.
        counts = sorted(
            filter(may_count_threads, self.parameters), key=lambda n: not openmp_name(n)
        )
        given = {openmp_name(name): name for name in reversed(self.parameters)}
        given |= {THREADS: counts[0]} if counts else {}
        names = {given[n]: n for n in (THREADS, SCHEDULE, CHUNK) if n in given and n not in table}
        return with_chunk_apart(table.rename(columns=names))


def shared_settings(configurations: pd.DataFrame) -> SharedSettings | Unavailable:
    """The most regions that sweep the same parameters, if threads are a concern of those."""
    values = configurations.filter(like=PARAM).groupby(configurations["region"]).nunique()
    alike = defaultdict(list)
    for region, counts in values[(values > 1).any(axis=1)].iterrows():
        alike[tuple(counts.index[counts > 0])].append(str(region))
    if not alike:
        return Unavailable(
            reason="No region was run under two or more settings. If a column of settings was "
            "taken for a counter, name it with `columns: {threads: NAME}` or `{param: NAME}`."
        )
    parameters = max(alike, key=lambda each: (any(map(concerns_threads, each)), len(alike[each])))
    names = ", ".join(name.removeprefix(PARAM) for name in parameters)
    if not any(map(concerns_threads, parameters)):
        return Unavailable(
            reason=f"None of its parameters ({names}) is known as a thread count or an OpenMP "
            "setting. If one is the thread count, name it with `columns: {threads: NAME}`."
        )
    if len(regions := alike[parameters]) < 2:
        return Unavailable(
            reason=f"Only {regions[0]} sweeps {names}. A model for unseen regions needs two or "
            "more regions with the same parameters."
        )
    return SharedSettings(regions, list(parameters))
