"""The platforms of an open study: measured ones, which study/kinds.py lists, and imported ones."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from hwsweep.deferred import Deferred
from hwsweep.errors import HwsweepError
from hwsweep.project.targets import Target
from hwsweep.regions.builds import Build, Dependencies
from hwsweep.regions.catalog import Region, select_regions
from hwsweep.regions.dependencies import current_build, is_watched
from hwsweep.regions.programs import SweptProgram
from hwsweep.store.builds import read_builds
from hwsweep.store.pins import read_pin
from hwsweep.study.config import Config
from hwsweep.study.hardware import Device, Hardware
from hwsweep.study.layout import Layout
from hwsweep.study.objectives import Objective
from hwsweep.study.platform import Platform
from hwsweep.study.suite import in_suite


class StudyPlatform(ABC):
    """What datasets and analyses ask of any kind of platform."""

    is_imported: ClassVar[bool] = False
    # Whether any of its regions can have OpenMP's settings as their configurations.
    may_sweep_openmp: ClassVar[bool] = False

    name: str
    regions: Collection[str]

    @property
    def form(self) -> str | None:
        """As `Platform.form`. None compares with every form."""
        return None

    @property
    def search(self) -> str | None:
        """How its configurations are chosen, where there is a choice."""
        return None

    @property
    def may_have_counters(self) -> bool:
        return True

    @abstractmethod
    def summary_jobs(self) -> list[Path]:
        """The folders that its summarise jobs fill."""

    def by_subject(self, regions: Iterable[str]) -> dict[str, list[str]]:
        """These regions by the name of their job: a program's regions share one."""
        return {region: [region] for region in regions}

    def swept_regions(self, configurations: int = 2) -> list[str]:
        """Those whose whole space is measured, unless it is known to be smaller than that."""
        return list(self.regions)

    def placed_regions(self) -> list[str]:
        """Those whose arrays the placement model can place."""
        return []

    def prebuilt_regions(self) -> set[str]:
        """Those of which each platform has a build of its own."""
        return set()

    @abstractmethod
    def own_objectives(self) -> dict[str, Objective]:
        """Of the regions whose objective is not left to the study."""

    def application_regions(self) -> set[str]:
        """Whole runs, and the regions of programs with a space of their own. An import's are known
        only to its dataset."""
        return set()


@dataclass
class MeasuredPlatform(StudyPlatform):
    """Like a `Target`, it names the code that needs a node, and does not import it."""

    # A `Sweeper`, which probes, pilots, plans and estimates.
    sweeper: ClassVar[Deferred]
    # As its identities have it.
    hardware_type: ClassVar[type[Hardware | Device]] = Hardware

    config: Config
    layout: Layout
    name: str
    regions: dict[str, Region] = field(default_factory=dict)
    # Their regions are among `regions` once a probe has found them.
    programs: list[SweptProgram] = field(default_factory=list)

    @property
    def keys(self) -> Platform:
        return self.config.platforms[self.name]

    @property
    def form(self) -> str:
        return self.keys.form

    @property
    def may_have_counters(self) -> bool:
        return self.keys.has_counters

    @property
    def collects_without_pandas(self) -> bool:
        """Then a collect job hides it, or pyarrow would spend much of a short shard loading it."""
        return False

    @abstractmethod
    def known_regions(self) -> Mapping[str, Region]:
        """Those that its `regions:` may name."""

    @abstractmethod
    def target(self, region: str) -> Target: ...

    def targets(self) -> list[Target]:
        return [self.target(region) for region in self.regions]

    def summary_jobs(self) -> list[Path]:
        return [self.layout.summary(self.name, each) for each in self.by_subject(self.regions)]

    def by_subject(self, regions: Iterable[str]) -> dict[str, list[str]]:
        programs = {each.name for each in self.programs}
        subjects: dict[str, list[str]] = {}
        for region in regions:
            suite = region.partition("/")[0]
            subjects.setdefault(suite if suite in programs else region, []).append(region)
        return subjects

    def regions_of(self, subject: str) -> list[str]:
        """A program's regions, or the one region of that name."""
        return [each for each in self.regions if subject in (each, each.partition("/")[0])]

    def suite_sizes(self) -> dict[str, list[str]]:
        """Of its regions of polybench-gpu, which other keys than its own may give."""
        return {name: list(self.target(name).sizes()) for name in self.regions if in_suite(name)}

    def grid_settings(self) -> object:
        """As JSON, what says which rows its summaries take. A change makes them stale."""
        return self.keys.model_dump(mode="json", exclude={"regions", "frozen", "slurm"})

    def open(self, config_file: Path) -> None:
        """Finds its regions, and checks the keys that only they can judge."""
        with blamed_key(self.layout, config_file, f"platforms.{self.name}.regions"):
            selected = select_regions(self.keys.regions, self.known_regions())
        self.regions = {region.name: region for region in selected}
        for target in self.targets():
            with blamed_key(self.layout, config_file, self.sizes_key(target.region.name)):
                target.sizes()

    def sizes_key(self, region: str) -> str:
        """Where the config gives that region's sizes."""
        return f"platforms.{self.name}.sizes"

    def read_store(self) -> None:
        """Takes in what probes have recorded of its regions."""
        for region in self.watched_regions():
            builds = read_builds(self.layout.store, self.name, region.name)
            region = replace(region, root=self.layout.root.absolute())
            # A damaged pin or source is reported by the commands that need it.
            with suppress(HwsweepError):
                region = region.with_build(self._current_build(region, builds))
            self.regions[region.name] = region

    def set_programs(self, programs: list[SweptProgram]) -> None:
        before = {region.name for each in self.programs for region in each.regions()}
        self.regions = {name: each for name, each in self.regions.items() if name not in before}
        self.regions |= {region.name: region for each in programs for region in each.regions()}
        self.programs = programs

    def prebuilt_regions(self) -> set[str]:
        return {target.region.name for target in self.targets() if target.is_prebuilt}

    def own_objectives(self) -> dict[str, Objective]:
        return {each.region.name: each.objective for each in self.targets() if each.objective}

    def application_regions(self) -> set[str]:
        return {t.region.name for t in self.targets() if t.is_prebuilt and not t.sweeps_openmp}

    def built_regions(self) -> list[Region]:
        """Those that hwsweep builds."""
        return [target.region for target in self.targets() if not target.is_prebuilt]

    def watched_regions(self) -> list[Region]:
        """Those of them that may depend on the user's other files."""
        return [region for region in self.built_regions() if is_watched(region, self.keys.flags)]

    def _current_build(self, region: Region, builds: list[Build]) -> Build | None:
        flags, pin = self.keys.flags, read_pin(self.layout.store, self.name, region.name)
        builds = [each for each in builds if each.flags == flags]
        pinned = pin.identity.region_source if pin else ""
        code = pinned.partition(".")[0]
        if code != pinned and all(each.code_digest != code for each in builds):
            # The rows were copied without the record of their build.
            unknown = Dependencies()
            builds.append(
                Build(code_digest=code, flags=flags, dependencies=unknown, region_source=pinned)
            )
        return current_build(region, builds, pinned) if builds else None


@contextmanager
def blamed_key(layout: Layout, config_file: Path, key: str) -> Iterator[None]:
    """Puts an error down to a key of the config, unless it names a file of the user's regions."""
    try:
        yield
    except HwsweepError as error:
        if str(error).startswith(str(layout.own_regions)):
            raise
        raise HwsweepError(f"{config_file}: {key}: {error}") from None
