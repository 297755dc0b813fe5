"""What summary.json says of one region. A field's name is its key there."""

from pathlib import Path
from typing import Self

from hwsweep.dataset.description import (
    Description,
    FailedConfiguration,
    IncompleteShard,
    Method,
    QualityTotals,
    SeveralMeasurements,
)
from hwsweep.files import read_json, write_json
from hwsweep.store.provenance import ActiveIdentity, CollectorRecord

_FILE = "summary.json"


class RegionSummary(Description):
    region: str
    incomplete: list[IncompleteShard]
    failures: list[FailedConfiguration]
    quality: QualityTotals
    # Each counter with what it was divided by, which is "" for nothing.
    references: list[tuple[str, str]]
    # The sizes that are left out whole.
    disturbed: list[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate(read_json(folder / _FILE))

    def write(self, folder: Path) -> None:
        write_json(folder / _FILE, self.model_dump())


class MeasuredSummary(RegionSummary):
    pin: ActiveIdentity | None
    sittings: list[CollectorRecord]
    methods: list[Method]
    measurements: list[SeveralMeasurements]


class ImportedSummary(RegionSummary):
    counter_sources: list[str]
    groups: list[str]
