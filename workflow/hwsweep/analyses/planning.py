"""Which model jobs a study has. The workflow and the report both ask, so that they agree."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hwsweep.errors import HwsweepError, suggestion
from hwsweep.files import yaml_files
from hwsweep.jobs.folders import clear, job_folders
from hwsweep.jobs.stages import MODEL_STAGES
from hwsweep.project.imports import ImportedPlatform, imported_platforms, imported_region_folder
from hwsweep.project.study import Study
from hwsweep.regions.catalog import is_validation
from hwsweep.study.config import GpuPlatform
from hwsweep.study.suite import in_suite

# A search through fewer configurations says nothing about the searcher.
SMALLEST_SPACE = 8


class Job(NamedTuple):
    stage: str
    platform: str
    region: str | None = None


@dataclass(frozen=True)
class Analyses:
    study: Study

    @cached_property
    def _imported(self) -> dict[str, ImportedPlatform]:
        return imported_platforms(self.study)

    @property
    def platforms(self) -> list[str]:
        return [*self.study.config.platforms, *self._imported]

    def regions(self, platform: str) -> list[str]:
        measured = self.study.regions.get(platform)
        return list(self._imported[platform].regions if measured is None else measured)

    def jobs(self, platform: str) -> list[Job]:
        """Only those that could have something to do: on a cluster each one waits in the queue."""
        measured, openmp = self.study.config.platforms.get(platform), True
        if isinstance(measured, GpuPlatform):
            counted, openmp = measured.has_counters, False
            searched = tunable = self.regions(platform) if measured.search == "exhaustive" else []
        elif measured:
            counted, settings = measured.counters != "none", len(measured.openmp)
            # `all` and `few` are known only on the node.
            threads = SMALLEST_SPACE if isinstance(measured.threads, str) else len(measured.threads)
            tunable = self.regions(platform) if threads * settings > 1 else []
            searched = tunable if threads * settings >= SMALLEST_SPACE else []
        else:
            counted = True
            searched = tunable = sorted(self._imported[platform].tunable)
        jobs = [Job("search", platform, region) for region in searched]
        if counted:
            jobs += [Job(stage, platform) for stage in ("identify", "minimal", "ladder")]
        if counted and tunable:
            jobs += [Job("settings", platform, each) for each in tunable if not is_validation(each)]
            jobs += [Job("tune", platform)] * openmp
        if counted and self.peers(platform):
            jobs.append(Job("across", platform))
        if self.hosts(platform):
            jobs.append(Job("offload", platform))
        if self.placed(platform):
            jobs.append(Job("placement", platform))
        return jobs

    def check_peaks(self) -> None:
        """Only the imports, once read, can tell their platforms' names."""
        titles = [*self.study.config.platforms, *(each.name for each in self._imported.values())]
        for name in self.study.config.models.peak:
            if name not in (*titles, *self._imported):
                raise HwsweepError(
                    f"models.peak: '{name}' is no platform of this study. "
                    + suggestion(name, titles)
                )

    def output(self, job: Job) -> Path:
        if job.region is None:
            return self.study.layout.model(job.platform, job.stage)
        folder = region_folder(self.study, job.platform, job.region)
        return self.study.layout.region_model(job.platform, job.stage, folder)

    def outputs(self, platform: str, stage: str | None = None) -> list[Path]:
        return [self.output(job) for job in self.jobs(platform) if stage in (None, job.stage)]

    def remove_unplanned(self) -> None:
        """A model whose job the config no longer has would never be trained again, nor go away."""
        for platform in self.platforms:
            planned = self.outputs(platform)
            for stage in MODEL_STAGES:
                for folder in job_folders(self.study.layout.model(platform, stage)):
                    if not any(map(folder.is_relative_to, planned)):
                        clear(folder)

    def region_in(self, platform: str, folder: str) -> str:
        for region in self.regions(platform):
            if region_folder(self.study, platform, region) == folder:
                return region
        raise HwsweepError(f"Platform {platform} has no region {folder}.")

    def peers(self, platform: str, regions: int = 2) -> list[str]:
        """The other platforms that have so many of its regions."""
        # Those that are never trained on count only as a search's history.
        own = {each for each in self.regions(platform) if regions == 1 or not is_validation(each)}
        others = [name for name in self._alike(platform) if name != platform]
        return [name for name in others if len(own.intersection(self.regions(name))) >= regions]

    def platforms_with(self, region: str, like: str) -> list[str]:
        return [name for name in self._alike(like) if region in self.regions(name)]

    def _alike(self, platform: str) -> list[str]:
        """A computation has one name in all its forms, though they share no code or parameter."""
        forms = {name: each.form for name, each in self.study.config.platforms.items()}
        own = forms.get(platform)
        return [name for name in self.platforms if not own or forms.get(name, own) == own]

    def placed(self, platform: str) -> list[str]:
        """Its kernels that have placed arrays, or its imported regions that have a pattern."""
        study, regions = self.study, self.regions(platform)
        if study.config.is_gpu(platform):
            return [name for name in regions if study.kernel(platform, name).declaration.placed]
        declared = {} if platform in study.config.platforms else yaml_files(study.layout.patterns)
        return [name for name in regions if name in declared]

    def hosts(self, platform: str) -> list[str]:
        """The CPU platforms from which a GPU platform's computations could be offloaded."""
        config = self.study.config
        if not config.is_gpu(platform):
            return []
        cpus = [name for name in config.platforms if not config.is_gpu(name)]
        return [name for name in cpus if shared_computations(self.study, name, platform)]


def shared_computations(study: Study, cpu: str, gpu: str) -> list[str]:
    return [name for name in study.regions[gpu] if in_suite(name) and name in study.regions[cpu]]


def region_folder(study: Study, platform: str, region: str) -> str:
    """Two levels deep, like a built-in region's name."""
    measured = platform in study.config.platforms
    return region if measured else f"imported/{imported_region_folder(region)}"
