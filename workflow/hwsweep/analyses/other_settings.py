"""Imported OpenMP sweeps with other settings than our four, such as OMP_PLACES.

The dataset labels each as a region with parameters of its own. Regions that have the same ones can
still share a tuning model.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from hwsweep.analyses.setting_names import concerns_threads, may_count_threads
from hwsweep.dataset.fastest import openmp_name, with_chunk_apart
from hwsweep.dataset.labels import CHUNK, SCHEDULE, THREADS
from hwsweep.dataset.records import Unavailable
from hwsweep.store.schema import PARAM


@dataclass(frozen=True)
class SharedSettings:
    regions: list[str]
    # What any of them swept, as the files name it. One region's models then have the parameters
    # of all, even if it left some alone.
    swept: pd.DataFrame

    @cached_property
    def varied(self) -> list[str]:
        return [str(name) for name, values in self._ours.items() if values.nunique() > 1]

    def in_our_terms(self, table: pd.DataFrame) -> pd.DataFrame:
        """With our names for the thread count, the schedule and the chunk."""
        table = table.rename(columns=self._names)
        if SCHEDULE not in table or CHUNK in table or CHUNK not in self._ours:
            return table
        written = self.swept.rename(columns=self._names)[SCHEDULE]
        parts = self._ours[[SCHEDULE, CHUNK]].set_index(written.to_numpy())
        parts = parts[~parts.index.duplicated()].reindex(table[SCHEDULE])
        return table.assign(**parts.set_index(table.index))

    @cached_property
    def _ours(self) -> pd.DataFrame:
        return with_chunk_apart(self.swept.rename(columns=self._names))

    @cached_property
    def _names(self) -> dict[str, str]:
        theirs = list(self.swept.columns)
        # OMP_NUM_THREADS comes before nthr, and that before a column of cores or workers.
        counts = sorted(
            filter(may_count_threads, theirs),
            key=lambda n: (not openmp_name(n), "thr" not in n.lower(), self.swept[n].nunique() < 2),
        )
        given = {openmp_name(name): name for name in reversed(theirs)}
        given |= {THREADS: counts[0]} if counts else {}
        return {given[n]: n for n in (THREADS, SCHEDULE, CHUNK) if n in given and n not in theirs}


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
    swept = configurations.loc[configurations["region"].isin(regions), list(parameters)]
    return SharedSettings(regions, swept.drop_duplicates())
