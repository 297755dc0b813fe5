"""What the report knows of one platform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import pandas as pd
import pyarrow.parquet as pq

from hwsweep.dataset.description import Dataset, FailedConfiguration
from hwsweep.dataset.records import Attempt, Record, T_co
from hwsweep.regions.catalog import Region
from hwsweep.regions.programs import RUN_SUFFIX
from hwsweep.report.selection import available
from hwsweep.store.arrow_files import arrow_file
from hwsweep.study.hardware import Device

R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class PlatformResults:
    # Of its folders, which for an imported platform may differ from its title.
    name: str
    dataset: Dataset
    # Of the regions that sweep OpenMP's settings, and of the others.
    labels: pd.DataFrame
    fastest: pd.DataFrame
    scaling: pd.DataFrame
    # What each analysis's jobs wrote, by its name.
    analysed: Mapping[str, Sequence[Record]] = field(default_factory=dict)
    # How many of its programs' regions each left out, since they take too little of the time.
    unanalysed: Mapping[str, int] = field(default_factory=dict)
    # Too large to hold for every platform at once.
    configurations_file: Path | None = None
    signature_files: dict[str, Path] = field(default_factory=dict)
    # Empty for an imported platform.
    regions: Mapping[str, Region] = field(default_factory=dict)
    seed: int = 0
    significance: float = 0.05

    def all_of(self, kind: type[R]) -> list[R]:
        return [
            each for found in self.analysed.values() for each in found if isinstance(each, kind)
        ]

    def of(self, kind: type[R]) -> R | None:
        """None if the platform has no such job."""
        return next(iter(self.all_of(kind)), None)

    def done(self, kind: type[Attempt[T_co]]) -> T_co | None:
        """What that job found, if anything. For a finding."""
        return result.done if (result := self.of(kind)) else None

    def available(self, kind: type[Attempt[T_co]], needs: str) -> T_co:
        """What that job found, or else NothingToShow. For a figure."""
        return available(available(self.of(kind), needs).outcome, needs)

    def named(self, analysis: str) -> Record | None:
        """`of` for a template, which cannot name a type."""
        return next(iter(self.analysed[analysis]), None)

    def configurations(self, *prefixes: str) -> pd.DataFrame:
        """Each one's region and size, and the columns whose names start so."""
        assert self.configurations_file
        names = pq.read_schema(arrow_file(self.configurations_file)).names
        wanted = [name for name in names if name.startswith(("region", "size", *prefixes))]
        return pd.read_parquet(arrow_file(self.configurations_file), columns=wanted)

    @property
    def failures(self) -> list[FailedConfiguration]:
        """A run that fails does so for all its program's regions, and is listed once."""

        def of_run(failure: FailedConfiguration) -> tuple[str, str, str]:
            return failure.region.partition("/")[0], failure.size, failure.configuration

        every = self.dataset.failures
        runs = {of_run(each) for each in every if each.region.endswith(RUN_SUFFIX)}
        return [
            each for each in every if each.region.endswith(RUN_SUFFIX) or of_run(each) not in runs
        ]

    @property
    def partial_sweeps(self) -> int:
        """One search serves all of a program's regions, and counts once."""
        regions = self.fastest["region"][self.fastest["partial"].astype(bool)]
        within = set(self.dataset.application_regions)
        return sum(region.endswith(RUN_SUFFIX) or region not in within for region in regions)

    @property
    def is_no_gpu(self) -> bool:
        return isinstance(self.dataset.hardware, Device) and not self.dataset.hardware.is_gpu

    @property
    def title(self) -> str:
        return self.dataset.platform

    @property
    def sweeps_openmp(self) -> bool:
        return bool(self.dataset.openmp_regions) or self.dataset.form == "cpu"

    @property
    def simulated(self) -> bool:
        return self.dataset.counter_source == "simulated"

    def speed_over(self, other: "PlatformResults") -> float:
        """At most, by their fastest times of one region and size. NaN if they share none."""
        both = self.fastest.merge(other.fastest, on=["region", "size"], suffixes=("", "_other"))
        return float((both["time_s_other"] / both["time_s"]).max())
