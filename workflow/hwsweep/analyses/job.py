"""One job of an analysis: what its code is given, and running it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hwsweep.analyses.analysis import analysis_named
from hwsweep.analyses.cards import FORMAT_VERSION, Heading
from hwsweep.analyses.platforms import Platforms
from hwsweep.dataset.description import Dataset, read_dataset
from hwsweep.errors import HwsweepError
from hwsweep.files import write_json
from hwsweep.jobs.folders import building, stamp
from hwsweep.jobs.versions import LEARNING, versions
from hwsweep.project.study import Study


@dataclass(frozen=True)
class Job:
    study: Study
    analysis: str
    platform: str
    # Only of an analysis that has a job for each.
    region: str = ""

    @property
    def folder(self) -> Path:
        return analysis_named(self.analysis).folder(self.study, self.platform, self.region)

    @cached_property
    def dataset(self) -> Dataset:
        return read_dataset(self.study.layout, self.platform)

    @property
    def heading(self) -> Heading:
        return Heading(
            format_version=FORMAT_VERSION,
            job=self.analysis,
            platform=self.dataset.platform,
            hardware=self.dataset.hardware,
            counter_source=self.dataset.counter_source,
            seed=self.study.config.seed,
            versions=versions(LEARNING),
        )

    def run(self) -> None:
        analysis = analysis_named(self.analysis)
        with building(stamp(self.folder), analysis.file_names):
            write_json(self.folder / analysis.result_file, analysis.run(self).as_json())


def run_job(study: Study, name: str, platform: str, region_folder: str = "") -> None:
    folder = study.layout.model(platform, name) / region_folder
    platforms = Platforms(study)
    is_known = platform in study.platforms or platform in platforms.names
    jobs = analysis_named(name).jobs(platforms, platform) if is_known else {}
    if not (given := jobs.get(folder)):
        words = f"{name} {platform} {region_folder}".strip()
        raise HwsweepError(f"This study has no job '{words}'.")
    Job(study, name, *given).run()
