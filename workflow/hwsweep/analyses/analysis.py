"""What an analysis is. Its package declares one as ANALYSIS, and registry.py lists it.

Loading the workflow reads every declaration, so they name their heavy code with `Deferred`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hwsweep.analyses.platforms import Platforms, region_folder
from hwsweep.cluster.requests import Need
from hwsweep.deferred import Deferred
from hwsweep.jobs.versions import LEARNING
from hwsweep.project.study import Study

CARD, MODEL = "card.json", "model.pkl"
TRAINING = {"max_rows", "cross_validation"}


@dataclass(frozen=True, kw_only=True)
class Analysis:
    # Of its package, its rule, its job, and its folders of results and logs.
    name: str
    # Takes a `Job`, and returns the result.
    run: Deferred
    # Its type, a `Record`.
    result: Deferred
    result_file: str = CARD
    # Patterns for all else that it writes. Any other file in its folder is a user's.
    files: Sequence[str] = (MODEL,)
    # Its part of the page, with its figures and findings.
    section: Deferred | None = None
    # The other analyses whose results its figures show beside its own.
    also_shown: Sequence[str] = ()

    # A job waits in a cluster's queue, so there is none that could have nothing to do.
    applies: Callable[[Platforms, str], object] = Platforms.has_counter_models
    # With this it has a job for each of these regions, and else one for the platform. A program's
    # regions share a job, which takes only the `modelled_regions` among them. An import's share one
    # too, since it may have hundreds that each take less time than loading the libraries.
    regions: Callable[[Platforms, str], Sequence[str]] | None = None
    # The folders of the other jobs that it reads, beside its platform's dataset.
    inputs: Callable[[Platforms, str], Sequence[Path]] | None = None

    # What it is run again for, beside its inputs and code: the seed, these keys of the config and
    # of its `models:`, what `context` returns, and the versions of these libraries.
    settings: set[str] = field(default_factory=set)
    model_settings: set[str] = field(default_factory=set)
    context: Callable[[Study, str | None], object] = lambda *_: None
    libraries: Sequence[str] = LEARNING

    # Refuses settings that can be checked only once the imports are read.
    check: Callable[[Platforms], None] = lambda _: None
    # What it asks of a cluster, if that does not grow with the signatures.
    need: Need | None = None

    @property
    def file_names(self) -> list[str]:
        return [self.result_file, *self.files]

    def folder(self, study: Study, platform: str, region: str = "") -> Path:
        folder = study.layout.model(platform, self.name)
        return folder / region_folder(study, platform, region) if self.regions else folder

    def jobs(self, platforms: Platforms, platform: str) -> dict[Path, tuple[str, ...]]:
        """By its folder, each job's platform, and its region or program if it has one."""
        if not self.applies(platforms, platform):
            return {}
        names = [(each,) for each in self.subjects(platforms, platform)] if self.regions else [()]
        return {self.folder(platforms.study, platform, *n): (platform, *n) for n in names}

    def subjects(self, platforms: Platforms, platform: str) -> dict[str, list[str]]:
        """Its regions, by the region or program that names their job. An import's has no name."""
        if not (self.regions and self.applies(platforms, platform)):
            return {}
        regions = list(self.regions(platforms, platform))
        if platforms[platform].is_imported:
            return {"": regions} if regions else {}
        return platforms[platform].by_subject(regions)

    def result_folders(self, platforms: Platforms, platform: str) -> list[Path]:
        """Its jobs' folders. In place of a shared job that has run, those that it filled."""
        folders, subjects = [], self.subjects(platforms, platform)
        for job, (_, *subject) in self.jobs(platforms, platform).items():
            regions = subjects[subject[0]] if subject else []
            folders += self._filled(platforms.study, platform, regions) or [job]
        return folders

    def regions_left_out(self, platforms: Platforms, platform: str) -> int:
        """By the programs' jobs that have run."""
        return sum(
            len(regions) - len(filled)
            for regions in self.subjects(platforms, platform).values()
            if (filled := self._filled(platforms.study, platform, regions))
        )

    def _filled(self, study: Study, platform: str, regions: list[str]) -> list[Path]:
        folders = (self.folder(study, platform, region) for region in regions)
        return [each for each in folders if (each / self.result_file).exists()]


def analysis_named(name: str) -> Analysis:
    """Without the registry, so that a new analysis is no part of the other jobs' code."""
    found: Analysis = Deferred(f"hwsweep.analyses.{name}:ANALYSIS").load()
    return found
