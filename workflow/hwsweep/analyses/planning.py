"""Which analysis jobs a study has. The workflow and the report both ask, so that they agree."""

from collections.abc import Iterator
from pathlib import Path

from hwsweep.analyses.analysis import Analysis
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.registry import ANALYSES
from hwsweep.jobs.folders import clear, job_folders


def planned_jobs(platforms: Platforms) -> Iterator[tuple[Analysis, Path]]:
    """Each with its folder."""
    for platform in platforms.names:
        for analysis in ANALYSES.values():
            yield from ((analysis, folder) for folder in analysis.jobs(platforms, platform))


def remove_unplanned(platforms: Platforms) -> None:
    """A model whose job the config no longer has would never be trained again, nor go away."""
    for platform in platforms.names:
        for analysis in ANALYSES.values():
            planned = analysis.jobs(platforms, platform)
            for folder in job_folders(analysis.folder(platforms.study, platform)):
                if not any(map(folder.is_relative_to, planned)):
                    clear(folder, analysis.file_names)
