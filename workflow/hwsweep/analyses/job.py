"""One job of an analysis: what its code is given, and running it."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hwsweep.analyses.analysis import analysis_named
from hwsweep.analyses.cards import FORMAT_VERSION, Heading
from hwsweep.analyses.platforms import Platforms, modelled_regions, region_folder
from hwsweep.dataset.description import Dataset, read_dataset
from hwsweep.errors import HwsweepError
from hwsweep.files import write_json
from hwsweep.jobs.folders import building, in_region_folders, stamp
from hwsweep.jobs.versions import LEARNING, versions
from hwsweep.project.study import Study

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    study: Study
    analysis: str
    platform: str
    # Only of an analysis that has a job for each. It may be a program, for all its regions,
    # or none, for all of an import's.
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
        jobs, files = [self], analysis.file_names
        programs = [each.name for each in self.study.programs.get(self.platform, ())]
        if analysis.regions and self.region in ("", *programs):
            regions = analysis.subjects(Platforms(self.study), self.platform)[self.region]
            modelled = modelled_regions(self.study, self.platform, self.dataset)
            # A job without a result would count as damaged.
            chosen = [each for each in regions if each in modelled] or regions[:1]
            jobs = [replace(self, region=each) for each in chosen]
            places = [region_folder(self.study, self.platform, each) for each in regions]
            files = in_region_folders(self.folder, places, files)
        with building(stamp(self.folder), files):
            for number, job in enumerate(jobs, 1):
                if jobs[1:]:
                    log.info("%s: region %d of %d", job.region, number, len(jobs))
                write_json(job.folder / analysis.result_file, analysis.run(job).as_json())


def run_job(study: Study, name: str, platform: str, place: str = "") -> None:
    folder = study.layout.model(platform, name) / place
    platforms = Platforms(study)
    is_known = platform in study.platforms or platform in platforms.names
    jobs = analysis_named(name).jobs(platforms, platform) if is_known else {}
    if not (given := jobs.get(folder)):
        words = f"{name} {platform} {place}".strip()
        raise HwsweepError(f"This study has no job '{words}'.")
    Job(study, name, *given).run()
