"""Which analysis jobs a study has. The workflow and the report both ask, so that they agree."""

from collections.abc import Iterator
from pathlib import Path

from hwsweep.analyses.analysis import Analysis
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.jobs.folders import clear, in_region_folders, job_folders


def planned_jobs(platforms: Platforms) -> Iterator[tuple[Analysis, Path]]:
    """Each with its folder."""
    for platform in platforms.names:
        for analysis in ANALYSES.values():
            yield from ((analysis, folder) for folder in analysis.jobs(platforms, platform))


def planned_results(platforms: Platforms) -> Iterator[tuple[Analysis, Path]]:
    """Each with the folder of its result file."""
    for platform in platforms.names:
        for analysis in ANALYSES.values():
            yield from ((analysis, each) for each in analysis.result_folders(platforms, platform))


def remove_unplanned(platforms: Platforms) -> None:
    """A model whose job the config no longer has would never be trained again, nor go away."""
    for platform in platforms.names:
        for analysis in ANALYSES.values():
            planned = analysis.jobs(platforms, platform)
            for folder in job_folders(analysis.folder(platforms.study, platform)):
                if not any(map(folder.is_relative_to, planned)):
                    names = analysis.file_names
                    clear(folder, [*names, *in_region_folders(folder, (), names)])
