"""What dataset.json says of a platform's dataset. A field's name is its key there."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from hwsweep.files import read_json, write_json
from hwsweep.study.hardware import Device, Hardware
from hwsweep.study.layout import Layout
from hwsweep.study.objectives import Objective, objective_named, usual_objective

_FILE = "dataset.json"
Dropped = Literal["null", "not normalised alike everywhere", "the reference", "constant"]


class Description(BaseModel):
    # Deferred, since most commands load these classes and read none of them.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class ImportedFile(Description):
    name: str
    format: str
    sha256: str | None
    notes: list[str]


class Method(Description):
    """How a shard was measured. `rounds` and `repetitions` are empty if nothing was timed."""

    warmup: list[int]
    rounds: list[int]
    repetitions: list[int]
    seed: list[int]


class MethodOfRegions(Method):
    regions: list[str]


@dataclass(frozen=True)
class StoredMeasurement:
    # When its first collector began, in UTC.
    started: str
    nodes: list[str]
    rows: int
    identity: str
    used: bool

    def __str__(self) -> str:
        return f"{self.started} on {', '.join(self.nodes[:3])}{' (used)' * self.used}"


@dataclass(frozen=True)
class SeveralMeasurements:
    region: str
    size: str
    measurements: list[StoredMeasurement]


class ShardName(Description):
    region: str
    size: str


class IncompleteShard(ShardName):
    # Executions; None if none of the stored ones is known to count.
    missing: int | None
    error: str | None


class FailedConfiguration(ShardName):
    configuration: str
    status: str
    # It failed only in the simulator, or in a GPU's counter pass.
    simulated: bool
    error: str


class QualityTotals(Description):
    """Of `Quality`, which explains them, without the counts that are 0."""

    rows: dict[str, int]
    values: dict[str, dict[str, int]]
    filled: int
    negative: dict[str, int]


class Noise(Description):
    """The coefficient of variation, over the configurations that were repeated."""

    cv_median: float | None = None
    cv_p90: float | None = None


class RoundAgreement(Description):
    """Of the ratio between a configuration's slowest and fastest round."""

    median: float
    p90: float
    share_disagreeing: float


class CounterUse(Noise):
    normalised_by: str | None
    # Why the models do without it.
    dropped: Dropped | None


class Provenance(Description):
    """An imported platform has only a title, files, a counter source and groups."""

    # The title, which for an imported platform may differ from its folders' name.
    platform: str
    imported: list[ImportedFile] = []
    hardware: Hardware | Device | None = None
    counter_source: str
    device_facts: dict[str, str] = {}
    region_sources: dict[str, str] = {}
    source_reason: str = ""
    groups: list[str]
    counters_left_out: list[str] = []
    compilers: list[str] = []
    nodes: list[str] = []
    governors: list[str] = []
    peaks_ghz: list[float] = []
    wait_policies: list[str] = []
    versions: list[str] = []
    measured_on: list[str] = []
    node_seconds: float | int = 0
    # How many collectors measured.
    sittings: int = 0
    method: list[MethodOfRegions] = []
    measurements: list[SeveralMeasurements] = []
    # Each with the number of collectors that gave it.
    warnings: dict[str, int] = {}


class Dataset(Provenance):
    # Of a GPU platform.
    search: str | None
    # None if imported.
    form: str | None
    # How many OpenMP settings were swept at each thread count.
    settings: int
    openmp_regions: list[str]
    # Whole runs, and the regions of programs with a space of their own. The models that learn
    # across regions leave them out.
    application_regions: list[str] = []
    # By name, of the regions that are not labelled by the study's rule: its `objective` of time or
    # Pi for OpenMP's settings, and time for any other parameters.
    objectives: dict[str, str] = {}
    # Those with rows. The first takes the most time, over all its calls.
    regions_by_time: list[str] = []
    incomplete: list[IncompleteShard]
    failures: list[FailedConfiguration]
    disturbed: list[ShardName]
    quality: QualityTotals
    time_noise: Noise | None
    round_agreement: RoundAgreement | None
    counters: dict[str, CounterUse]

    @property
    def usable_counters(self) -> list[str]:
        return [name for name, each in self.counters.items() if not each.dropped]

    @property
    def references(self) -> dict[str, str | None]:
        """What each counter is divided by."""
        return {name: each.normalised_by for name, each in self.counters.items()}

    def objective_of(self, region: str, studys: str) -> Objective:
        """What its labels go by. `studys` is the config's `objective`."""
        if region in self.objectives:
            return objective_named(self.objectives[region])
        return usual_objective(studys, region in self.openmp_regions)

    def longest_first(self, regions: Iterable[str]) -> list[str]:
        """Those without a time come last."""
        places = {region: place for place, region in enumerate(self.regions_by_time)}
        return sorted(regions, key=lambda region: places.get(region, len(places)))

    def regions_unlike(self, other: "Dataset") -> list[str]:
        """Those that both measured in the same form, from different sources."""
        if self.form != other.form:
            return []
        ours, theirs = self.region_sources, other.region_sources
        return [region for region, source in ours.items() if theirs.get(region, source) != source]


def read_dataset(layout: Layout, platform: str) -> Dataset:
    return Dataset.model_validate(read_json(layout.dataset(platform) / _FILE))


def write_dataset(layout: Layout, platform: str, dataset: Dataset) -> None:
    write_json(layout.dataset(platform) / _FILE, dataset.model_dump())
