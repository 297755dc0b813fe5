"""The earlier sweeps that a replayed search may start from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd

from hwsweep.analyses.families import region_families
from hwsweep.analyses.job import Job
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.search import SMALL_SPACE
from hwsweep.analyses.search.result import HistorySource
from hwsweep.analyses.search_sweeps import Sweep, other_code, recorded_sweeps
from hwsweep.learn.search_history import times_by_row
from hwsweep.learn.search_space import SearchSpace
from hwsweep.regions.catalog import is_validation
from hwsweep.study.objectives import PI, Objective

# Each costs time in every replay, and a platform may have hundreds.
_MOST_OF_ONE_PLATFORM = 16
# What a sweep says of the candidates.
Known = tuple[HistorySource, pd.DataFrame]


@dataclass(frozen=True)
class Histories:
    job: Job
    # The region's own.
    sweeps: list[Sweep]

    def of(self, target: Sweep) -> list[Known]:
        """The region on other platforms; or else other families' regions; or its other sizes."""
        found = [each for sweeps in self._platforms for each in islice(_known(target, sweeps), 1)]
        if found or len(target.costs) < SMALL_SPACE:
            return found
        # Each region gives its nearest size before any gives a second.
        in_turn = chain.from_iterable(zip_longest(*(_known(target, e) for e in self._regions)))
        sizes = _known(target, [each for each in self.sweeps if each is not target])
        return _first(filter(None, in_turn)) or _first(sizes)

    @property
    def _objective(self) -> Objective | None:
        """The others' times and metrics serve whatever their labels go by. Not all have threads."""
        return None if self.sweeps[0].objective is PI else self.sweeps[0].objective

    @cached_property
    def _platforms(self) -> list[list[Sweep]]:
        study, platform, region = self.job.study, self.job.platform, self.job.region
        return [
            recorded_sweeps(study, name, region, self._objective)
            for name in Platforms(study).platforms_with(region, like=platform)
            if name != platform and region not in other_code(study, platform, name)
        ]

    @cached_property
    def _regions(self) -> list[list[Sweep]]:
        """One of each family in turn, so that no large one crowds the others out."""
        study, platform = self.job.study, self.job.platform
        families = region_families(study, platform)
        swept = Platforms(study)[platform].swept_regions()
        kin: dict[str, list[str]] = {}
        for region in swept:
            if families[region] != families[self.job.region] and not is_validation(region):
                kin.setdefault(families[region], []).append(region)
        regions = filter(None, chain.from_iterable(zip_longest(*kin.values())))
        every = (recorded_sweeps(study, platform, each, self._objective) for each in regions)
        alike = (each for each in every if each and _is_alike(each[-1], self.sweeps[-1]))
        return list(islice(alike, _MOST_OF_ONE_PLATFORM))


def as_table(history: list[Known]) -> pd.DataFrame:
    """As the Tuner takes it."""
    return pd.concat(rows.assign(platform=number) for number, (_, rows) in enumerate(history))


def _first(known: Iterable[Known]) -> list[Known]:
    return list(islice(known, _MOST_OF_ONE_PLATFORM))


def _is_alike(sweep: Sweep, target: Sweep) -> bool:
    varied = {name for name, values in target.configurations.items() if values.nunique(False) > 1}
    return sweep.objective.name == target.objective.name and varied <= set(sweep.configurations)


def _known(target: Sweep, sweeps: list[Sweep]) -> Iterator[Known]:
    """Those that say anything of the target's candidates, from the same or the nearest size on."""
    space = SearchSpace(target.configurations)
    for sweep in sorted(sweeps, key=lambda each: _remoteness(each, target)):
        if not _is_alike(sweep, target):
            continue
        times = times_by_row(space, sweep.configurations.assign(time_s=sweep.costs))
        if times.nunique(dropna=False) > 1:
            region = None if sweep.region == target.region else sweep.region
            source = HistorySource(
                platform=sweep.platform, region=region, size=sweep.size, shared=len(times)
            )
            yield source, target.configurations.iloc[times.index].assign(time_s=times.to_numpy())


def _remoteness(sweep: Sweep, target: Sweep) -> tuple[bool, float]:
    return sweep.size != target.size, abs(np.log(sweep.extent / target.extent))
